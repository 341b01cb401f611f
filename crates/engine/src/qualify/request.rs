//! Qualifies the tests of a feature request, which needs no solution.
//!
//! They run on the base, on the base without its code, and on the solution if there is one.
//! `oracle::suite::request` says what each run must show.

use std::path::{Path, PathBuf};

use blindgate_base::failure::Halt;
use blindgate_base::source::Source;
use blindgate_contract::Request;
use blindgate_contract::evidence::RequestMethod;
use blindgate_contract::progress::Progress;
use blindgate_driver::launch::Cache;
use blindgate_oracle::suite;
use blindgate_oracle::suite::request::{Examination, end_alike, objections_to_the_solution};
use blindgate_oracle::verifier::{Acceptance, Test, Verifier};
use itertools::Itertools;

use super::Settings;
use super::suites::{SuiteBench, how_to_meet};
use crate::hidden_tests::REPORTS;
use crate::reference::ReferenceCopy;

/// A request as its author wrote it.
pub struct Draft {
    pub request: Request,
    /// Its tests' folder and command. Only the tests that its `tests.yaml` lists are known yet.
    pub suite: Acceptance,
    /// A patch to the base that does what the request asks.
    pub solution: Option<PathBuf>,
    /// A patch that gives the base the new names, so that the tests compile.
    pub stubs: Option<PathBuf>,
}

/// Why a request may not judge. All of it is for the owner alone.
pub struct Refusal {
    pub reasons: Vec<String>,
    /// The end of what the run in question printed.
    pub output: String,
}

/// The request's tests and how they were qualified, or why they were not.
pub type Examined = Result<(Vec<Test>, RequestMethod), Refusal>;

/// The base against which a request is qualified.
pub struct Base<'a> {
    pub folder: &'a Path,
    /// Whether the request has merged into it.
    pub has_the_request: bool,
    /// What the other requests that have merged into it retire.
    pub retired: &'a [String],
    /// The entries under `Retired` that are neither a requirement nor a file, and so must be its tests.
    pub retired_tests: &'a [&'a String],
}

/// An error means that nothing was decided.
pub async fn examine(
    settings: Settings<'_>,
    verifier: &Verifier,
    draft: &Draft,
    base: Base<'_>,
) -> Result<Examined, Halt> {
    let (bench, is_merged) = (SuiteBench::new(settings, verifier), base.has_the_request);
    let begin = |what| (settings.progress)(Progress::Begin(what, None));
    let refuse = |reasons, output: &str| Ok(Err(Refusal { reasons, output: output.to_owned() }));
    let original = ReferenceCopy::of_folder(base.folder)?;
    let (stubbed, stubs) = match draft.stubs.as_ref().filter(|_| !is_merged) {
        Some(patch) => (Some(original.patched(patch).await?), Source::read(patch)?.text),
        None => (None, "".into()),
    };
    let today = stubbed.as_ref().unwrap_or(&original);
    let runs = async |app: &ReferenceCopy, cache, name| match bench
        .hidden((&app.folder(), cache), &draft.suite, ([false, true], true))
        .await
    {
        Err(Halt::App { what, output }) => {
            Ok(Err(Refusal { reasons: vec![format!("{name} does not run: {what}")], output }))
        }
        ran => ran.map(Ok),
    };

    begin("the tests on the base");
    let on_base = match runs(
        today,
        if stubbed.is_some() { Cache::Private } else { Cache::Shared },
        "the base",
    )
    .await?
    {
        Ok(ran) => ran,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let examination = Examination {
        request: &draft.request,
        listed: &draft.suite.tests,
        stubs: &stubs,
        is_merged,
        retired: base.retired,
    };
    let mut tests = match examination.on_the_base(&on_base) {
        Ok(tests) => tests,
        Err(reasons) => return refuse(reasons, &on_base[1].output),
    };

    let mut method = if is_merged { RequestMethod::Solution } else { RequestMethod::Base };
    let mut solved = None;
    if let Some(patch) = draft.solution.as_ref().filter(|_| !is_merged) {
        begin("the tests on the solution");
        let app = original.patched(patch).await?;
        let [round, last] = match runs(&app, Cache::Private, "the solution").await? {
            Ok(ran) => ran,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let reasons = [
            objections_to_the_solution(&tests, false, &round),
            objections_to_the_solution(&tests, true, &last),
        ];
        if reasons.iter().any(|it| !it.is_empty()) {
            return refuse(reasons.into_iter().flatten().unique().collect(), &last.output);
        }
        tests.iter_mut().for_each(|test| test.is_unproven = false);
        (method, solved) = (RequestMethod::Solution, Some((app, round)));
    }

    begin("the tests without the code");
    let (app, with_code) = solved.as_ref().map_or((today, &on_base[0]), |(app, ran)| (app, ran));
    // In a language that is not known here, all files go. A new app has no code that tests could meet.
    let mut emptied = app.without_code(&verifier.contract)?;
    if emptied.is_none() && tests.iter().any(|it| !it.is_unproven && !it.held_back) {
        emptied = Some(ReferenceCopy::empty("".as_ref())?);
    }
    if let Some(emptied) = emptied {
        let ran = bench.without_code(&emptied, &draft.suite).await?;
        if end_alike(with_code, &ran) {
            let reason = format!(
                "the tests end alike with the app's code taken away, so nothing shows that they meet it. {}, \
                 or add a test of old behaviour",
                how_to_meet(draft.suite.target)
            );
            return refuse(vec![reason], &ran.output);
        }
    }

    if !is_merged && !base.retired_tests.is_empty() {
        let own = verifier.contract.suites.as_ref().and_then(|it| it.own.as_ref());
        let ran = bench
            .command((base.folder, Cache::Shared), own.map_or("true", |it| &it.run), REPORTS)
            .await?;
        let reason = |(name, remedy)| {
            format!(
                "`{name}` is retired, and is no requirement, file or test of the base; {remedy}"
            )
        };
        let reasons =
            suite::unknown(base.retired_tests, &ran).into_iter().map(reason).collect_vec();
        if !reasons.is_empty() {
            return refuse(reasons, "");
        }
    }
    Ok(Ok((tests, method)))
}
