//! Derives the names that operations and their inputs have in the model.

use itertools::Itertools;

/// The words that Starlark reserves.
const KEYWORDS: &str = "and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda load nonlocal not or pass raise return try while \
    with yield None True False";
/// The names of the model's builtins and special functions, which no operation may have.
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

/// The name for an `operationId`: `repos/get` becomes `repos_get`, and `step` becomes `step_`.
pub fn of_id(id: &str) -> String {
    identifier(id, OURS)
}

/// The name for an operation without an id: `get` on `/users/{id}` becomes `get_users_id`.
pub fn of_route(method: &str, path: &str) -> String {
    let words = path.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    [method].into_iter().chain(words).join("_")
}

/// The name for an input. It avoids `s` and `who`, which are the state and the caller.
pub fn of_input(name: &str) -> String {
    identifier(name, "s who")
}
