//! `blindgate setup` sets the gate up on GitHub. `blindgate doctor` says what is wrong with this machine, and
//! with such a set-up.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use blindgate_base::text::visible;
use blindgate_contract::Contract;
use blindgate_feedback::output::say;
use blindgate_feedback::source::{users_github, users_token};
use blindgate_ledger::git::Workspace;
use console::style;

use super::{Exit, Failure, app, freeze};
use crate::action::is_repository;
use crate::set_up::{self, Part, Pin, Server, Site, State, machine, workflows};

const PUBLIC: &str = "GitHub runs no `pull_request_target` workflow in a public repository until its Actions policy allows that. Allow it for blindgate.yml.";

/// The flags that say which two repositories are meant.
#[derive(clap::Args)]
#[group(skip)]
struct Repositories {
    /// The verifier's folder, which holds public/ and hidden/
    #[arg(long, value_name = "DIR")]
    verifier: Option<PathBuf>,
    /// The root of the app's repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    app: PathBuf,
    /// The app's repository on GitHub. Set GITHUB_SERVER_URL and GITHUB_API_URL for a server other
    /// than github.com [default: the app's `origin`]
    #[arg(long, value_name = "OWNER/NAME", value_parser = repository, requires = "verifier")]
    github: Option<String>,
    /// The verifier's private repository on GitHub [default: the verifier's `origin`, or else
    /// APP-verifier]
    #[arg(long, value_name = "OWNER/NAME", value_parser = repository, requires = "verifier")]
    repository: Option<String>,
    /// The GitHub account of a builder, such as a coding agent. blindgate checks that it cannot
    /// read the verifier. May be repeated
    #[arg(long, value_name = "LOGIN", value_parser = login, requires = "verifier")]
    builder: Vec<String>,
}

#[derive(clap::Args)]
#[command(mut_arg("verifier", |it| it.required(true)))]
pub struct Args {
    #[command(flatten)]
    repositories: Repositories,
    #[command(flatten)]
    action: ActionArg,
    /// Only comment on pull requests, and block no merge. To block merges later, run `blindgate
    /// setup` again without this flag
    #[arg(long)]
    observe: bool,
    /// Make the planned changes without asking for confirmation
    #[arg(long)]
    yes: bool,
    /// How long to wait for you to confirm the GitHub App in the browser, and for the workflow that
    /// qualifies the verifier
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    time_limit: u64,
    #[command(flatten)]
    stamp: freeze::StampArgs,
}

/// The flag that says where the workflows get the Action from.
#[derive(clap::Args)]
#[group(skip)]
pub struct ActionArg {
    /// The GitHub repository that holds blindgate's Action, optionally with a tag or commit. The
    /// workflows are pinned to that commit. To upgrade, give the @REF
    #[arg(long, value_name = "OWNER/NAME[@REF]")]
    action: Option<String>,
}

#[derive(clap::Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    repositories: Repositories,
    /// Check only the GitHub set-up, and skip this machine's git, Docker and disk
    #[arg(long, requires = "verifier")]
    only_github: bool,
}

pub fn repository(text: &str) -> Result<String, &'static str> {
    is_repository(text).then(|| text.to_owned()).ok_or("write OWNER/NAME")
}

fn login(text: &str) -> Result<String, &'static str> {
    let name = text.trim_start_matches('@');
    is_repository(&format!("x/{}", name.trim_end_matches("[bot]")))
        .then(|| name.to_owned())
        .ok_or("write an account's name, or an App's with [bot]")
}

impl ActionArg {
    /// `None` if the flag is not given, and this is no release, which knows its own repository.
    /// With no `@REF`, the commit stays that `workflow` is pinned to.
    pub async fn pin(&self, token: Option<&str>, workflow: &str) -> Result<Option<Pin>, Failure> {
        match self.action.as_deref().or(option_env!("BLINDGATE_ACTION").filter(|it| !it.is_empty()))
        {
            Some(name) => Pin::resolve(workflows::kept(name, workflow), &users_github()[0], token)
                .await
                .map(Some),
            None => Ok(None),
        }
    }
}

/// The verifier's own folder, and the root of the repository that holds it or will.
pub fn verifier_apart(verifier: &Path, app: &Path) -> Result<(PathBuf, PathBuf), Failure> {
    Contract::load(&verifier.join("public"))?;
    let verifier = verifier.canonicalize().map_err(Failure::cannot("find the verifier"))?;
    let root =
        verifier.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&verifier).to_owned();
    if app.starts_with(&root) && !app.join(".git").exists() || root == app {
        return Err(Failure::Usage(
            "the app and the verifier share a repository, where the builder could read all; name \
             the app's own with --app"
                .to_owned(),
        ));
    }
    Ok((verifier, root))
}

impl Repositories {
    async fn site(&self, verifier: &Path) -> Result<Site, Failure> {
        let app = Workspace::around(&app::folder(&self.app)?)?.root;
        let (root, folder) = verifier_apart(verifier, &app)?;
        let ([url, api], token) = (users_github(), users_token()?);
        if root != folder && self.repository.is_none() {
            return Err(Failure::Usage(format!(
                "the verifier lies within the repository {}. If that is the one to use, name it with --repository; else run `git init` in the verifier",
                folder.display()
            )));
        }
        let origin_of =
            |folder: &Path| Workspace::around(folder).ok()?.name_on(url.rsplit('/').next()?);
        let name = self.github.clone().or_else(|| origin_of(&app)).ok_or_else(|| {
            Failure::Usage(format!(
                "the app's `origin` is not on {url}; name its repository with --github OWNER/NAME"
            ))
        })?;
        let hidden = self
            .repository
            .clone()
            .or_else(|| origin_of(&folder))
            .unwrap_or(format!("{name}-verifier"));
        if hidden.eq_ignore_ascii_case(&name) {
            return Err(Failure::Usage(
                "the verifier needs a repository of its own; name one with --repository".to_owned(),
            ));
        }
        let server = Server { url, api, token };
        let (app, verifier) = (server.repository(name, app)?, server.repository(hidden, folder)?);
        let (user, builders) = (app.read("/user").await?, self.builder.clone());
        Ok(Site {
            server,
            user,
            app,
            verifier,
            root,
            builders,
            only_observes: false,
            pin: None,
            authority: None,
            patience: Duration::ZERO,
        })
    }
}

/// Prints one finding. `missing` is the word for a part that the set-up can make.
fn show(title: &str, state: &State, (is_vital, missing): (bool, &str)) {
    let (word, why) = match state {
        State::Fine => (style("ok").green(), None),
        State::Missing(why) => (style(missing).yellow().bold(), Some(why)),
        State::Blocked(why) if is_vital => (style("FAIL").red().bold(), Some(why)),
        State::Blocked(why) | State::Doubtful(why) => (style("warn").yellow(), Some(why)),
    };
    say(&format!(
        "  {word:5} {title}{}",
        why.map(|it| format!("\n        {}", style(visible(it)).dim())).unwrap_or_default()
    ));
}

fn is_confirmed() -> bool {
    let mut answer = String::new();
    say("\nGo on? [y/N]");
    std::io::stdin().read_line(&mut answer).is_ok() && answer.trim().to_lowercase().starts_with('y')
}

pub async fn set_up(args: Args) -> Result<Exit, Failure> {
    let mut site = args
        .repositories
        .site(args.repositories.verifier.as_deref().unwrap_or(Path::new(".")))
        .await?;
    let present = set_up::present_workflow(&site).await?;
    if args.observe && present.as_ref().is_some_and(|it| !workflows::only_observes(it)) {
        return Err(Failure::Usage(
            "this gate guards the merge already; leave --observe out".to_owned(),
        ));
    }
    let workflow = present.or_else(|| {
        std::fs::read_to_string(site.verifier.folder.join(workflows::QUALIFY_FILE)).ok()
    });
    let pin = args
        .action
        .pin(Some(&site.server.token), &workflow.unwrap_or_default())
        .await?
        .ok_or_else(|| {
            Failure::Usage(
                "name the repository that you got blindgate from, as --action OWNER/NAME"
                    .to_owned(),
            )
        })?;
    say(&format!("The plan, with the Action {pin}:\n"));
    (site.pin, site.only_observes) = (Some(pin), args.observe);
    (site.authority, site.patience) =
        (args.stamp.authority()?, Duration::from_secs(args.time_limit));
    // A set-up cannot go on without its verifier, though a gate that has qualified can.
    let is_needed = |part: Part| part.is_vital() || part == Part::VerifierFiles;
    let (mut is_due, mut is_blocked) = (false, false);
    for part in Part::all(&site) {
        let state = part.examine(&site).await?;
        show(&part.title(&site), &state, (is_needed(part), "to do"));
        is_due |= matches!(state, State::Missing(_));
        is_blocked |= is_needed(part) && matches!(state, State::Blocked(_));
        // Without those rights, GitHub refuses the other questions.
        if is_blocked && matches!(part, Part::AppRepository | Part::VerifierRepository) {
            break;
        }
    }
    if is_blocked {
        say("\nNothing was changed. Mend what fails, and run this again.");
        return Ok(Exit::Fail);
    } else if is_due && !(args.yes || std::io::stdin().is_terminal() && is_confirmed()) {
        say("\nNothing was changed. Add --yes to carry the plan out.");
        return Ok(Exit::NoVerdict);
    }
    for part in Part::all(&site).filter(|_| is_due) {
        match part.examine(&site).await? {
            State::Missing(_) => {
                say(&format!("\nSeeing to it that {}.", part.title(&site)));
                part.make(&site).await?;
            }
            State::Blocked(why) if is_needed(part) => return Err(Failure::Stopped(why)),
            _ => {}
        }
    }
    let what = if site.only_observes {
        "comments on each pull request"
    } else {
        "guards the default branch"
    };
    say(&format!(
        "\nThe gate {what} of {}. `blindgate doctor` checks the set-up at any time.",
        site.app.name
    ));
    if site.app.read("").await?["private"] == false {
        say(PUBLIC);
    }
    Ok(Exit::Pass)
}

pub async fn doctor(DoctorArgs { repositories, only_github }: DoctorArgs) -> Result<Exit, Failure> {
    let mut is_sound = true;
    if !only_github {
        say("This machine:");
        for (title, state) in machine::examine().await {
            show(title, &state, (true, ""));
            is_sound &= !matches!(state, State::Blocked(_));
        }
    }
    let Some(verifier) = &repositories.verifier else {
        say("\nWith --verifier DIR, this checks the set-up on GitHub too.");
        return Ok(if is_sound { Exit::Pass } else { Exit::Fail });
    };
    let mut site = repositories.site(verifier).await?;
    site.only_observes =
        set_up::present_workflow(&site).await?.is_some_and(|it| workflows::only_observes(&it));
    say(if site.only_observes {
        "GitHub, where the gate only observes, and so stops no merge:"
    } else {
        "GitHub:"
    });
    for part in Part::all(&site) {
        let state = match part.examine(&site).await {
            Ok(State::Missing(why)) => State::Blocked(format!("{why}. Remedy: `blindgate setup`")),
            Ok(state) => state,
            Err(failure) => State::Blocked(format!("this could not be checked: {failure}")),
        };
        show(&part.title(&site), &state, (part.is_vital(), ""));
        is_sound &= !(part.is_vital() && matches!(state, State::Blocked(_)));
    }
    if site.app.read("").await?["private"] == false {
        say(PUBLIC);
    }
    Ok(if is_sound { Exit::Pass } else { Exit::Fail })
}
