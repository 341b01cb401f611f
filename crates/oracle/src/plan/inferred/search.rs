//! Looks for a way in which each operation succeeds. It proposes sequences, and is told how the app took them.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use blindgate_base::random::{Dice, Seed};
use blindgate_contract::Reset;
use blindgate_contract::call::{Call, Demand, RequestEdit};
use itertools::Itertools;

use super::scene::{Scene, Way, Ways, callers};
use crate::infer::laws::match_header;
use crate::infer::links::{Source, resource};
use crate::verifier::Verifier;

/// The most sequences that are tried for one operation in one pass.
const MAX_TRIES: usize = 40;
/// An operation that has failed is tried again after the others, which may have made what it needs.
const PASSES: usize = 3;

const RANDOM_WAYS: usize = 20;

/// A way, and the calls that try it.
type Try = (Way, Vec<Call>);

/// The search for [`Ways`]. It is bounded by sequences and not by time, so one app and seed give one result.
pub struct Search<'a> {
    verifier: &'a Verifier,
    dice: Dice,

    ways: Ways,
    /// The operations that still get a turn.
    turns: VecDeque<Arc<str>>,
    /// The operation whose turn it is, with its untried ways and their calls, the next one last.
    current: Option<(Arc<str>, Vec<Try>)>,
    proposed: Option<(Arc<str>, Way)>,
    tried: HashSet<Vec<Call>>,
}

/// How many other things must be made before `name` can be called.
fn depth(verifier: &Verifier, name: &str, known: &mut HashMap<String, usize>) -> usize {
    if let Some(depth) = known.get(name) {
        return *depth;
    }
    // This ends a circle.
    known.insert(name.to_owned(), 0);
    let links = &verifier.links;
    let slots = links.slots.get(name).into_iter().flatten().filter(|it| !it.is_in_query);
    let makers = slots.filter_map(|it| match &it.sources[0] {
        Source::Kind(kind) => links.providers.get(kind)?.first(),
        _ => None,
    });
    let own = makers.map(|it| 1 + depth(verifier, it, known)).max().unwrap_or(0);
    known.insert(name.to_owned(), own);
    own
}

impl<'a> Search<'a> {
    pub fn new(verifier: &'a Verifier, seed: &Seed) -> Self {
        // An operation with a model is searched for too, if it makes what another one needs.
        let is_full = verifier.contract.deployment.full_inference().is_some();
        let providers = verifier.links.providers.values().flatten();
        let providers =
            providers.filter(|it| super::may_send(verifier, it)).map(|it| it.as_str().into());
        let mut depths = HashMap::new();
        let order =
            super::operations(verifier).chain(providers).unique().sorted_by_cached_key(|name| {
                let operation = &verifier.contract.api.operations[&**name];
                (
                    depth(verifier, name, &mut depths),
                    operation.method == "DELETE",
                    operation.is_read,
                )
            });
        Self {
            verifier,
            dice: Dice::new(&seed.derive("reach")),

            ways: Ways::new(),
            turns: std::iter::repeat_n(order.collect_vec(), if is_full { PASSES } else { 1 })
                .flatten()
                .collect(),
            current: None,
            proposed: None,
            tried: HashSet::new(),
        }
    }

    /// The next calls to play. The last one is that which is to succeed.
    pub fn propose(&mut self) -> Option<Vec<Call>> {
        loop {
            if let Some((name, left)) = &mut self.current
                && let Some((way, calls)) = left.pop()
            {
                self.proposed = Some((name.clone(), way));
                self.tried.insert(calls.clone());
                return Some(calls);
            }
            let name = self.turns.pop_front()?;
            self.current =
                (!self.ways.contains_key(&name)).then(|| (name.clone(), self.untried(&name)));
        }
    }

    /// The last call of the latest proposal has succeeded.
    pub fn accept(&mut self) {
        self.ways.extend(self.proposed.take());
        self.current = None;
    }

    pub fn finish(self) -> Ways {
        self.ways
    }

    fn untried(&mut self, name: &Arc<str>) -> Vec<Try> {
        let written = self.candidates(name).into_iter().map(|way| {
            let mut scene = Scene::new(self.verifier, &self.ways);
            if matches!(self.verifier.contract.deployment.reset, Reset::Never) && !way.is_sample {
                scene.shift = 1 + self.tried.len();
            }
            let call = scene.call(name, &way);
            scene.push(call);
            // A link is still a guess here, and a law would blame the app for a wrong one.
            (
                way,
                scene
                    .calls
                    .iter()
                    .map(|it| it.altered(RequestEdit::Nothing, Demand::Exploratory))
                    .collect_vec(),
            )
        });
        let new = written.filter(|it| !self.tried.contains(&it.1)).unique_by(|it| it.1.clone());
        new.take(MAX_TRIES).collect_vec().into_iter().rev().collect()
    }

    /// The likeliest way, then each that differs from it in one thing, and then some at random. `samples` get only
    /// three, since their reset may be slow or missing.
    fn candidates(&mut self, name: &Arc<str>) -> Vec<Way> {
        let (operations, usual) = (&self.verifier.contract.api.operations, Way::default());
        if self.verifier.contract.deployment.full_inference().is_none() {
            let bare = Way { is_bare: true, ..usual };
            return vec![
                Way { is_sample: true, ..bare.clone() },
                bare.clone(),
                Way { values: 1, ..bare },
            ];
        }
        let (operation, callers) = (&operations[&**name], callers(self.verifier).len().max(1));
        let slots = self.verifier.links.slots.get(&**name).map_or(&[][..], Vec::as_slice);
        let is_near = |other: &&Arc<str>| {
            let other = &operations[&***other];
            let folder = operation.path.rsplit_once('/').unwrap_or_default().0;
            !other.is_read
                && other.method != "DELETE"
                && (resource(other) == resource(operation)
                    || (folder.contains('{') && other.path.starts_with(folder)))
        };
        let earlier = self.ways.keys().filter(is_near).cloned().collect_vec();
        let picks = slots
            .iter()
            .flat_map(|it| (1..it.sources.len()).map(|index| (index, it.field.clone())))
            .sorted();
        let mut full = vec![usual.clone()];
        full.extend(match_header(operation).map(|_| Way { has_etag: true, ..usual.clone() }));
        full.extend((1..callers).map(|caller| Way { caller, ..usual.clone() }));
        full.extend(earlier.iter().map(|it| Way { after: Some(it.clone()), ..usual.clone() }));
        full.extend((1..3).map(|values| Way { values, ..usual.clone() }));
        full.extend(
            picks.map(|(index, field)| Way { picks: [(field, index)].into(), ..usual.clone() }),
        );
        full.truncate(MAX_TRIES / 2 - 4);
        let bare = full.iter().map(|it| Way { is_bare: true, ..it.clone() }).collect_vec();
        let dice = &mut self.dice;
        let random = std::iter::repeat_with(|| Way {
            caller: dice.below(callers),
            is_bare: dice.percent(70),
            is_sample: false,
            has_etag: true,
            values: dice.below(3),
            picks: slots
                .iter()
                .map(|it| {
                    (
                        it.field.clone(),
                        if dice.percent(50) { dice.below(it.sources.len()) } else { 0 },
                    )
                })
                .collect(),
            after: dice.pick(&earlier).cloned().filter(|_| dice.percent(50)),
        });
        full.into_iter().chain(bare).chain(random.take(RANDOM_WAYS)).collect()
    }
}
