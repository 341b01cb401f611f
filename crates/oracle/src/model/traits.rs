//! Tells what kind of row each id stands for in a state, such as an admin or a paid invoice.
//!
//! An app may treat two such rows differently where the model has one branch for both, so the planner
//! wants each kind as a caller and as a target.

use std::collections::{BTreeSet, HashMap};

use blindgate_contract::symbol::Symbol;

use super::Model;
use super::state::{Data, State};

/// The flags and the fixed words in the rows of one id, such as `admin` or `deleted`.
pub type Traits = BTreeSet<String>;

struct Survey<'a> {
    model: &'a Model,
    /// The names of the fields on the way to the present value.
    path: Vec<&'a str>,
    /// For each id, its traits and the path at which they were found.
    found: HashMap<&'a str, (Vec<&'a str>, Traits)>,
}

impl Model {
    /// The traits of each id in `state`. They come from the first table that gives it any.
    pub fn traits(&self, state: &State) -> HashMap<String, Traits> {
        let mut survey = Survey { model: self, path: Vec::new(), found: HashMap::new() };
        survey.visit(&state.data, "");
        survey.found.into_iter().map(|(id, (_, traits))| (id.to_owned(), traits)).collect()
    }
}

/// The fields of a row. A dict is one unless ids are its keys.
fn fields(data: &Data) -> Option<Vec<(&str, &Data)>> {
    match data {
        Data::Record(names, values) => Some(names.iter().map(String::as_str).zip(values).collect()),
        Data::Tuple(values) => Some(values.iter().map(|it| ("", it)).collect()),
        Data::Dict(entries) => entries
            .iter()
            .map(|(key, value)| match key {
                Data::Text(name) if !Symbol::is_spelling(name) => Some((name.as_str(), value)),
                _ => None,
            })
            .collect(),
        _ => None,
    }
}

impl<'a> Survey<'a> {
    /// The traits of one row, as one text.
    fn of_row(&self, row: &Data) -> String {
        let is_word = |text: &str| {
            text.len() < 30
                && text.bytes().all(|it| it.is_ascii_alphabetic() || b"_- ".contains(&it))
                && !self.model.free_texts.contains(text)
                && self.model.callers().all(|it| it.as_str() != text)
        };
        let word = |(name, value): (&'_ str, &'_ Data)| match value {
            Data::Bool(true) => Some(format!("{name}! ")),
            Data::Text(text) if is_word(text) => Some(format!("{text} ")),
            _ => None,
        };
        fields(row).unwrap_or_else(|| vec![("", row)]).into_iter().filter_map(word).collect()
    }

    /// `row` has the traits of the row around `data`.
    fn visit(&mut self, data: &'a Data, row: &str) {
        match (data, fields(data)) {
            (Data::Text(id), _) if Symbol::is_spelling(id) => {
                let (home, traits) = self.found.entry(id).or_default();
                if !row.is_empty() && (traits.is_empty() || *home == self.path) {
                    home.clone_from(&self.path);
                    traits.insert(row.to_owned());
                }
            }
            (_, Some(fields)) => {
                let own = self.of_row(data);
                for (name, value) in fields {
                    self.path.push(name);
                    self.visit(value, if own.is_empty() && name.is_empty() { row } else { &own });
                    self.path.pop();
                }
            }
            (Data::Dict(entries), _) => {
                for (key, value) in entries {
                    self.visit(key, &self.of_row(value));
                    self.visit(value, "");
                }
            }
            (Data::List(items), _) => items.iter().for_each(|it| self.visit(it, "")),
            _ => {}
        }
    }
}
