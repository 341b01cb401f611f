//! Works out which operations of a large model are related.
//!
//! To pair every write with every other, and to follow each with every read, would take time in the
//! square of the API's size. So an operation is paired, raced and read back only with those that
//! share a top-level field of the state with it, or are declared near it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use itertools::Itertools;

use super::reads;
use crate::model::{Model, Operation, StatePart};

/// This many writes, and this many reads, are related to an operation just for being declared near
/// it. A model with more writes or more reads than this is large.
const NEAR: usize = 10;

/// The most operations that are related to one for sharing its state. They are the nearest.
const MAX_SHARING: usize = 20;

/// A set of operations, by name.
pub type Names = BTreeSet<Arc<str>>;

/// The related operations of each operation. It holds `None` for a small model, in which all
/// operations are related.
#[derive(Default)]
pub(super) struct RelatedOperations(Option<HashMap<Arc<str>, Family>>);

/// The operations that are related to one operation.
struct Family {
    /// Those that write, need or show a part of the state that this one does too.
    by_state: Names,
    /// `by_state`, and the operations that are declared nearest.
    all: Names,
}

impl RelatedOperations {
    /// Whether the model is large.
    pub fn is_large_model(model: &Model) -> bool {
        model.operations.values().counts_by(|it| it.is_read).values().any(|count| *count > NEAR)
    }

    /// `witnesses` are the shortest sequences to the model's branches.
    pub fn of(model: &Model, witnesses: &[Vec<Call>]) -> Result<Self, BadInput> {
        let parts = parts(model, witnesses)?;
        let ways =
            witnesses.iter().filter_map(|calls| Some((calls.last()?.operation.clone(), calls)));
        let makers = ways
            .flat_map(|(name, calls)| calls.iter().map(move |it| (name.clone(), &it.operation)))
            .into_group_map();
        let family = |(place, operation): (usize, &Operation)| {
            let own = parts.get(&operation.name);
            let shares = |other: &&Operation| match (own, parts.get(&other.name)) {
                (Some(own), Some(theirs)) => !own.is_disjoint(theirs),
                // Nothing is known of the state that `other` uses, so a read may show anything.
                (_, None) => other.is_read || other.name == operation.name,
                (None, _) => false,
            };
            let near = [false, true].into_iter().flat_map(|is_read| {
                let kind = model.operations.values().enumerate();
                let kind = kind.filter(move |(_, it)| it.is_read == is_read);
                kind.k_smallest_by_key(NEAR, move |(at, _)| (at.abs_diff(place), *at))
            });
            let sharing = model.operations.values().enumerate().filter(|(_, it)| shares(it));
            // Operations that are declared together get one set, and so share their walks.
            let middle = place / NEAR * NEAR + NEAR / 2;
            let sharing =
                sharing.k_smallest_by_key(MAX_SHARING, |(at, _)| (at.abs_diff(middle), *at));
            let makers = makers.get(&operation.name).into_iter().flatten().map(|it| (*it).clone());
            let by_state: Names = sharing.map(|(_, it)| it.name.clone()).chain(makers).collect();
            let all = near.map(|(_, it)| it.name.clone()).chain(by_state.clone()).collect();
            (operation.name.clone(), Family { by_state, all })
        };
        Ok(Self(Some(model.operations.values().enumerate().map(family).collect())))
    }

    /// Whether `other` is related to `one`.
    pub fn are(&self, one: &str, other: &str) -> bool {
        let has = |it: &Family| it.all.contains(other);
        self.0.as_ref().is_none_or(|families| families.get(one).is_none_or(has))
    }

    /// The operations that are related to `one`, itself among them.
    pub fn family<'m>(&self, model: &'m Model, one: &str) -> Vec<&'m Operation> {
        match self.0.as_ref().and_then(|it| it.get(one)) {
            Some(family) => {
                family.all.iter().filter_map(|name| model.operations.get(name)).collect()
            }
            None => model.operations.values().collect(),
        }
    }

    /// The operations that are related to any of `calls`. `None` in a small model, where all are.
    pub fn of_any<'a>(&self, calls: impl Iterator<Item = &'a Call>) -> Option<Names> {
        let families = self.0.as_ref()?;
        let families = calls.filter_map(|call| families.get(&call.operation));
        Some(families.flat_map(|it| it.all.iter().cloned()).collect())
    }

    /// The distinct sets of operations that share a part of the state with some operation.
    pub fn state_groups(&self) -> BTreeSet<&Names> {
        self.0.iter().flat_map(HashMap::values).map(|it| &it.by_state).collect()
    }
}

/// For each operation, the parts of the state that the ways to its branches change, and for a read
/// also those whose change it shows.
fn parts(
    model: &Model,
    witnesses: &[Vec<Call>],
) -> Result<HashMap<Arc<str>, BTreeSet<StatePart>>, BadInput> {
    let mut parts: HashMap<_, BTreeSet<_>> = HashMap::new();
    for calls in witnesses {
        let Some(last) = calls.last() else { continue };
        let (mut state, mut made) = (model.start.clone(), model.seeded.clone());
        for call in calls {
            let effect = model.effect(&state, call)?;
            let changed = model.start.parts_that_differ(&state, &effect.state);
            let mut concerned = vec![last.operation.clone()];
            if call.label == last.label && !changed.is_empty() {
                let reads = reads::all(model, &state, &made)?;
                let reads = reads.iter().collect_vec();
                let answers = |state| model.effects(state, &reads);
                let both = itertools::izip!(&reads, answers(&state)?, answers(&effect.state)?);
                let differing =
                    both.filter(|(_, before, after)| before[0].answer != after[0].answer);
                concerned.extend(differing.map(|(read, ..)| read.operation.clone()));
            }
            for operation in concerned.into_iter().filter(|_| !changed.is_empty()) {
                parts.entry(operation).or_default().extend(&changed);
            }
            state = effect.state;
            made.extend(effect.made);
        }
    }
    Ok(parts)
}

#[cfg(test)]
mod tests {
    use super::super::{Plan, Probe, Sequence, Step};
    use super::*;
    use crate::verifier::Verifier;
    use blindgate_base::source::Source;
    use blindgate_contract::Contract;

    const CLAIMS: &str = "
format: 1
claims:
  - {id: BOOT, severity: critical, promise: p, checks: [boot, races]}
  - {id: A, severity: major, promise: p}
";
    const DEPLOYMENT: &str = "{format: 1, services: {app: {port: 80}}, reset: {relaunch: true}}";
    const PATH: &str = "
  /#:
    get: {operationId: list_#, responses: {default: {description: d}}}
    put: {<<: *write, operationId: put_#}
    delete: {<<: *write, operationId: take_#}";
    const SHELF: &str = "
def put_#(s, name):
    if name in s[#] or (# == 0 and name in s[LAST]):
        return expect('A', 409)
    if # == 1 and name not in s[LAST]:
        return expect('A', 404)
    s[#][name] = True
    return expect('A', 201)
def take_#(s, name):
    if not s[#].pop(name, False):
        return expect('A', 404)
    return expect('A', 200)
def list_#(s):
    return expect('A', 200, [len(s[#]), len(s[LAST if # == 2 else #])])
operation(put_#, name = ['a'])
operation(take_#, name = ['a'])
operation(list_#)
";

    /// The plan for `count` shelves, each a set of names. A put on the second shelf needs the name
    /// on the last, and the third shelf's list shows the last too.
    fn shelves(count: usize) -> Plan {
        let each = |text: &str| (0..count).map(|n| text.replace('#', &n.to_string())).join("");
        let api = format!(
            "openapi: 3.1.0\nx-write: &write\n  responses: {{default: {{description: d}}}}\n  \
             parameters: [{{name: name, in: query, required: true, schema: {{type: string}}}}]\npaths:{}",
            each(PATH)
        );
        let [claims, deployment, api] =
            [CLAIMS, DEPLOYMENT, &api].map(|text| Source::new("public", text));
        let contract = Contract::parse(&claims, &deployment, &api).unwrap();
        let start = format!("def start(): return {{n: {{}} for n in range({count})}}");
        let model = format!("LAST = {count} - 1\n{start}\n{}", each(SHELF));
        let model = Model::load(&Source::new("model.star", &model), &contract).unwrap();
        let verifier = Verifier::of(contract, model);
        Plan::new(&verifier, &verifier.feedback).unwrap()
    }

    fn operations(steps: &[Step]) -> Vec<&str> {
        steps.iter().flat_map(Step::asks).map(|ask| &*ask.call.operation).sorted().collect()
    }

    #[test]
    fn the_plan_grows_with_the_model_and_still_joins_what_is_declared_far_apart() {
        let [small, large] = [6, 24].map(shelves);
        assert!(large.sequences.len() < 5 * small.sequences.len());

        let races = large.sequences.iter().filter(|it| it.probe == Probe::Races);
        let races = races.map(|it| operations(&it.steps[it.steps.len() - 1..])).collect_vec();
        assert!(races.contains(&vec!["put_1", "take_23"]));

        let success = |it: &&Sequence| operations(&it.steps) == ["put_23", "take_23"];
        let related = large.sequences.iter().find(success).unwrap().related.as_ref().unwrap();
        assert!(
            related.contains("list_23")
                && related.contains("list_2")
                && !related.contains("list_3")
        );
    }
}
