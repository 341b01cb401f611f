//! The mutants that no small change to the model's text makes, since the model has no such condition.
//!
//! One kind is a write that also hits the rows of bystanders. The other is an operation that is wrong
//! only for one kind of caller and target.

use std::collections::{BTreeMap, HashMap};

use blindgate_contract::ClaimId;
use blindgate_contract::call::{Call, Name};
use blindgate_contract::term::Term;
use itertools::Itertools;

use super::baseline::Baseline;
use crate::model::{Model, Operation};

/// One such mutant, and the claim of the step that killed it.
pub(super) struct Mutant {
    /// The line that declares the operation.
    pub line: usize,
    pub change: String,
    pub killer: Option<ClaimId>,
}

/// For each operation and each table in which it changes a row, a mutant that changes every row.
pub(super) fn spreads(model: &Model, baseline: &Baseline<'_>) -> Vec<Mutant> {
    let mut killers = BTreeMap::new();
    for step in baseline.steps().filter(|it| !it.before.has_data_of(it.after)) {
        for spread in model.spreads(step.before, step.after) {
            let killer: &mut Option<_> =
                killers.entry((&step.call.operation, spread.table)).or_default();
            if killer.is_none()
                && spread.state != *step.after
                && baseline.notices(&step, &spread.state)
            {
                *killer = Some(step.claim.clone());
            }
        }
    }
    let mutant = |((name, table), killer): ((&std::sync::Arc<str>, String), _)| {
        Some(Mutant {
            line: model.operations.get(name)?.line,
            change: format!("every row of {table}"),
            killer,
        })
    };
    killers.into_iter().filter_map(mutant).collect()
}

/// For each argument whose listed names are of several classes, a mutant for each class and each class
/// of caller.
pub(super) fn targets(model: &Model, baseline: &Baseline<'_>) -> Vec<Mutant> {
    let class = |term: Option<&Term>| model.class_of(term?);
    let mut tried = HashMap::new();
    for step in baseline.steps().filter(|it| it.call.is_foreseen()) {
        let Call { operation, who, arguments, .. } = step.call;
        let who = who.name().map(Name::term);
        for (key, target) in arguments.iter().filter(|(_, it)| Some(*it) != who.as_ref()) {
            tried
                .entry((operation, key, class(who.as_ref()), class(Some(target))))
                .or_insert(step.claim);
        }
    }
    let mut mutants = Vec::new();
    for Operation { name, line, callers, arguments, .. } in model.operations.values() {
        for (key, domain) in arguments.iter().filter(|(_, it)| !it.source.is_derived()) {
            let targets = domain.listed().filter(|it| class(Some(it)).is_some()).collect_vec();
            let pairs = callers
                .iter()
                .map(Name::term)
                .cartesian_product(&targets)
                .filter(|(who, target)| who != **target);
            let pairs = pairs.filter(|_| !targets.iter().map(|it| class(Some(it))).all_equal());
            for (who, target) in
                pairs.unique_by(|(who, target)| (class(Some(who)), class(Some(target))))
            {
                let killer = tried
                    .get(&(name, key, class(Some(&who)), class(Some(target))))
                    .map(|it| (*it).clone());
                mutants.push(Mutant {
                    line: *line,
                    change: format!("wrong for {who} on {target}"),
                    killer,
                });
            }
        }
    }
    mutants
}
