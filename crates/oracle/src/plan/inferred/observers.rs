//! Adds to a scene the reads that show what a call has done.

use blindgate_contract::call::Call;
use blindgate_contract::term::Term;
use blindgate_contract::{Input, Location, Operation};
use itertools::Itertools;

use super::scene::{Calls, Scene, Way, is_date};
use crate::infer::links;

/// The most reads that follow one write.
const MAX_OBSERVERS: usize = 6;

impl Scene<'_> {
    /// The reads that may show what `call` does, of things that are there already. Lists come before single things.
    pub fn observers(&self, call: &Call) -> Calls {
        let own = self.operation(&call.operation);
        let root = |it: &Operation| {
            it.path.split_inclusive('}').next().map(str::to_owned).filter(|it| it.contains('{'))
        };
        let is_same_resource = |it: &Operation| links::resource(it) == links::resource(own);
        // A transfer shows in the accounts that it names.
        let named = call
            .ids()
            .filter_map(|it| Some(&self.verifier.links.key(it.kind())?.resource))
            .collect_vec();
        let reads = self.ways.keys().map(|name| (name, self.operation(name))).filter(|(_, it)| {
            it.method == "GET"
                && (is_same_resource(it)
                    || named.contains(&&links::resource(it))
                    || root(it).is_some_and(|it| Some(it) == root(own)))
        });
        let reads = reads
            .sorted_by_key(|(_, it)| (!is_same_resource(it), it.path.len()))
            .filter_map(|(name, _)| {
                let mut trial = self.clone();
                trial.known_call(name).filter(|_| trial.calls.len() == self.calls.len())
            });
        reads.take(MAX_OBSERVERS).collect()
    }

    pub fn push_all(&mut self, calls: &[Call]) {
        calls.iter().for_each(|it| _ = self.push(it.clone()));
    }

    /// The calls so far, and then these.
    pub fn then(mut self, calls: &[Call]) -> Calls {
        self.push_all(calls);
        self.calls
    }

    /// Adds `call` and the reads after it, and returns those.
    pub fn push_and_read(&mut self, call: &Call) -> Calls {
        self.push(call.clone());
        let reads = self.observers(call);
        self.push_all(&reads);
        reads
    }

    /// Adds the reads twice, which shows what changes by itself, and then each suspect with the reads after it.
    pub fn watch(mut self, reads: &[Call], suspects: impl IntoIterator<Item = Call>) -> Calls {
        self.push_all(reads);
        self.push_all(reads);
        for suspect in suspects {
            let is_read = self.operation(&suspect.operation).is_read;
            self.push(suspect);
            self.push_all(if is_read { &[] } else { reads });
        }
        self.calls
    }

    /// A value for each optional parameter of the query of `call`.
    pub fn parameters(&mut self, call: &Call) -> Vec<(String, Term)> {
        let inputs = self.operation(&call.operation).inputs.iter();
        let value = |input: &Input| {
            // Of the values that the rows have, the second is neither the least nor the greatest.
            let way = Way {
                values: usize::from(!is_date(&input.shape.without_null())),
                ..self.way(call)
            };
            // A filter takes the kind of id that a write sends under the same name.
            let sent = self
                .calls
                .iter()
                .flat_map(|it| it.arguments.get(&input.own_key))
                .find(|it| it.as_id().is_some())
                .cloned();
            Some((
                input.own_key.clone(),
                sent.or_else(|| self.argument(&call.operation, &way, input))?,
            ))
        };
        inputs
            .filter(|it| it.location == Location::Query && !it.required)
            .filter_map(value)
            .collect()
    }

    pub fn way(&self, call: &Call) -> Way {
        self.ways.get(&call.operation).cloned().unwrap_or_default()
    }
}
