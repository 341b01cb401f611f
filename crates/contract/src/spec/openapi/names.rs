//! The names that operations and their inputs have in the model.

use itertools::Itertools;

/// No identifier may be one of these.
const KEYWORDS: &str = "and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda load nonlocal not or pass raise return try while \
    with yield None True False";
/// What a model defines or calls by these names is no operation.
const OURS: &str = "start guard elapse expect record fresh choose anything absent text one_of \
    unordered ascending operation ref integers view invariant step wait made scenario relation";

fn identifier(text: &str, taken: &str) -> String {
    let name = text.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    if !name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_') {
        format!("_{name}")
    } else if KEYWORDS.split(' ').chain(taken.split(' ')).contains(&name.as_str()) {
        name + "_"
    } else {
        name
    }
}

pub fn of_id(id: &str) -> String {
    identifier(id, OURS)
}

pub fn of_route(method: &str, path: &str) -> String {
    let words = path.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    [method].into_iter().chain(words).join("_")
}

pub fn of_input(name: &str) -> String {
    identifier(name, "s who")
}
