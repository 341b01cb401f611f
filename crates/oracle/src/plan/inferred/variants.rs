//! Makes variants of one call: with a key, with fewer fields, or with another value at one place.

use blindgate_contract::Operation;
use blindgate_contract::call::Call;
use blindgate_contract::term::Term;

use super::scene::Calls;
use crate::infer::history::wrapper;
use crate::infer::laws::key_header;

/// The most fields of one operation that are patched, or added, one at a time.
pub(super) const MAX_FIELDS: usize = 12;

/// `call` with an idempotency key, if it takes one.
pub(super) fn with_key(operation: &Operation, call: &Call) -> Option<Call> {
    let header = key_header(operation)?;
    Some(Call {
        arguments: call.arguments.with(&header.own_key, header.sample().map(Term::from)),
        ..call.clone()
    })
}

/// `call` with only this field in its body.
pub(super) fn with_only(operation: &Operation, call: &Call, field: &str) -> Call {
    let mut call = call.clone();
    for input in operation.inputs.iter().filter(|it| it.is_in_body()) {
        let value = match (wrapper(operation), input.argument(&call.arguments)) {
            (Some(_), Some(Term::Object(all))) => Some(Term::Object(
                all.iter()
                    .filter(|it| it.0 == field)
                    .map(|(name, it)| (name.clone(), it.clone()))
                    .collect(),
            )),
            (_, value) => value.filter(|_| input.required || input.name == field).cloned(),
        };
        call.arguments.set(&input.own_key, value);
    }
    call
}

/// Each leaf of the arguments, with the steps that lead to it.
pub(super) fn leaves(term: &Term) -> Vec<(Vec<String>, &Term)> {
    match term {
        Term::Plain(_) | Term::Id(_) => vec![(Vec::new(), term)],
        _ => {
            let below = |(step, part)| {
                leaves(part)
                    .into_iter()
                    .map(move |(path, it)| ([vec![String::clone(&step)], path].concat(), it))
            };
            term.parts().into_iter().flat_map(below).collect()
        }
    }
}

pub(super) fn with_arguments(call: &Call, arguments: Term) -> Call {
    let Term::Object(arguments) = arguments else { return call.clone() };
    Call { arguments, ..call.clone() }
}

/// `call` with `new` at `path`. If that leads into a list, also a call with a changed copy of the item after the item.
pub(super) fn with_leaf(call: &Call, path: &[String], new: &Term) -> Calls {
    let whole = Term::Object(call.arguments.clone());
    let (mut all, mut part) = (vec![whole.with_at(path, new)], &whole);
    for (depth, step) in path.iter().enumerate() {
        let Some((_, next)) = part.parts().into_iter().find(|it| it.0 == *step) else { break };
        if let Term::List(items) = part {
            let longer = items.iter().cloned().chain([next.with_at(&path[depth + 1..], new)]);
            all.push(whole.with_at(&path[..depth], &Term::List(longer.collect())));
        }
        part = next;
    }
    all.into_iter().map(|it| with_arguments(call, it)).collect()
}
