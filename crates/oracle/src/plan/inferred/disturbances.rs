//! Writes the sequences with a race or a fault, for operations without a model.

use std::sync::Arc;

use blindgate_contract::Law;
use blindgate_contract::call::Call;
use blindgate_contract::step::{Ask, Step};
use blindgate_contract::symbol::Symbol;
use itertools::Itertools;

use super::Spread;
use super::scene::{Calls, Scene, Ways};
use super::variants::{MAX_FIELDS, with_key, with_only};
use crate::infer::history::writable;
use crate::infer::links;
use crate::verifier::Verifier;

/// The most other writes against which one is raced.
const MAX_RIVALS: usize = 6;

/// The requests of a race or a fault, with the calls that set them up and those that follow.
pub struct Disturbed {
    setup: Calls,
    /// Two racers, the write that a fault hits, or nothing for a restart between two requests.
    pub subjects: Calls,
    after: Calls,
}

impl Disturbed {
    fn new(scene: Scene<'_>, subjects: &[Call], after: &[Call]) -> Self {
        let setup = scene.calls.len();
        let mut calls = scene.then(&[subjects, after].concat());
        let after = calls.split_off(setup + subjects.len());
        Self { subjects: calls.split_off(setup), setup: calls, after }
    }

    /// Its steps, with the race or the fault that `disturb` makes of the subjects.
    pub fn steps(&self, spread: Spread, disturb: impl FnOnce(Vec<Ask>) -> Step) -> Vec<Step> {
        let subjects = self.subjects.iter().map(|it| spread.ask(it.clone())).collect();
        [
            spread.steps(self.setup.clone()),
            vec![disturb(subjects)],
            spread.steps(self.after.clone()),
        ]
        .concat()
    }
}

fn observers(scene: &Scene<'_>, writes: &[Call]) -> Calls {
    writes.iter().flat_map(|it| scene.observers(it)).unique_by(|it| it.operation.clone()).collect()
}

/// The writes that have succeeded, have no model, and are not excepted from `law`.
fn writes<'a>(verifier: &'a Verifier, ways: &'a Ways, law: Law) -> impl Iterator<Item = Arc<str>> {
    super::operations(verifier).filter(move |it| {
        ways.contains_key(it) && !verifier.contract.is_read(it) && verifier.contract.holds(law, it)
    })
}

/// Whether the callers may be unable to log in after this write, as they must after a restart.
pub fn may_change_a_login(verifier: &Verifier, name: &str) -> bool {
    let (operation, sign_up) =
        (&verifier.contract.api.operations[name], &verifier.contract.deployment.login.sign_up);
    let is_about_caller =
        ["user", "account", "me", "profile", "token", "session", "logout", "password", "email"]
            .contains(&&*links::resource(operation));
    let has_password = writable(operation).iter().any(|it| it.to_lowercase().contains("password"));
    let is_sign_up = sign_up.as_ref().is_some_and(|it| it.id.as_deref() == Some(name));
    !is_sign_up && (has_password || is_about_caller)
}

/// For each write: the write, the reads, its retry and the reads again.
pub fn faults(verifier: &Verifier, ways: &Ways) -> Vec<Disturbed> {
    let case = |name: Arc<str>| {
        let mut scene = Scene::new(verifier, ways);
        let call = scene.known_call(&name)?;
        let write = [with_key(scene.operation(&name), &call).unwrap_or(call)];
        let mut reads = observers(&scene, &write);
        // A creation that got no answer shows its id only in a list. The thing's own read may show more.
        let is_its_list = |it: &Call| {
            let [list, own] = [&it.operation, &name].map(|it| scene.operation(it));
            links::may_be_list(list)
                && links::is_creation(own)
                && links::resource(list) == links::resource(own)
        };
        if let Some(at) = reads.iter().position(is_its_list) {
            let mut later = scene.clone();
            later.adopt_first_item(&reads[at].labelled((scene.calls.len() + 2 + at) as u32));
            reads = reads
                .into_iter()
                .chain(observers(&later, &write))
                .unique_by(|it| it.operation.clone())
                .collect();
        }
        Some(Disturbed::new(scene, &write, &[&reads[..], &write, &reads].concat()))
    };
    writes(verifier, ways, Law::AllOrNothing).filter_map(case).collect()
}

/// One write of each kind, but for deletions and those on a login. After the restart come the reads, the writes with a key, and the reads again.
pub fn restart(verifier: &Verifier, ways: &Ways) -> Option<Disturbed> {
    let (mut scene, mut all, mut keyed) = (Scene::new(verifier, ways), Vec::new(), Vec::new());
    for name in writes(verifier, ways, Law::SurvivesRestart) {
        let operation = scene.operation(&name);
        let Some(call) = (operation.method != "DELETE").then(|| scene.known_call(&name)).flatten()
        else {
            continue;
        };
        if may_change_a_login(verifier, &name) {
            continue;
        }
        let with_key = with_key(operation, &call);
        keyed.extend(with_key.clone());
        all.push(scene.push(with_key.unwrap_or(call)));
    }
    let reads = observers(&scene, &all);
    let after = if keyed.is_empty() { reads } else { [&reads[..], &keyed, &reads].concat() };
    (!after.is_empty()).then(|| Disturbed::new(scene, &[], &after))
}

/// The races in which the write `name` comes first: against itself, and against each write on the same thing.
pub fn races(verifier: &Verifier, ways: &Ways, name: &str) -> Vec<Disturbed> {
    let mut scene = Scene::new(verifier, ways);
    let Some(call) = scene.known_call(name) else { return Vec::new() };
    let operation = scene.operation(name);
    let race = |scene: Scene<'_>, racers: [Call; 2]| {
        let reads = observers(&scene, &racers);
        Disturbed::new(scene, &racers, &reads)
    };
    let mut own = vec![[call.clone(), call.clone()]];
    own.extend(with_key(operation, &call).map(|it| [it.clone(), it]));
    if operation.method == "PATCH" {
        // Each racer changes another field, so that a lost update shows.
        let fields = writable(operation)
            .into_iter()
            .map(|it| with_only(operation, &call, &it))
            .unique()
            .collect_vec();
        own = fields
            .into_iter()
            .tuple_combinations()
            .map(|(one, other)| [one, other])
            .take(MAX_FIELDS)
            .chain(own)
            .collect();
    }
    let own = own.into_iter().map(|it| race(scene.clone(), it));
    let others =
        writes(verifier, ways, Law::SerialOrder).filter(|it| **it != *name).filter_map(|other| {
            let mut scene = scene.clone();
            let other = scene.known_call(&other)?;
            let subjects =
                [&call, &other].map(|it| links::resource(scene.operation(&it.operation)));
            let is_subject = |id: &Symbol| {
                verifier.links.key(id.kind()).is_some_and(|it| subjects.contains(&it.resource))
            };
            let is_shared = call.ids().any(|id| is_subject(id) && other.ids().contains(id));
            is_shared.then(|| race(scene, [call.clone(), other]))
        });
    own.chain(others.take(MAX_RIVALS)).collect()
}
