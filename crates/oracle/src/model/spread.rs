//! Works out what a write would leave if it hit every row of a table, and not just its own.
//!
//! That is what an `UPDATE` or a `DELETE` does that has lost a part of its `WHERE`. Only a sequence
//! with a bystander's row, and a look at that row afterwards, can tell the difference.

use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;

use super::state::Data;
use super::{Model, State};

/// The state after a write that went too far in one table.
pub struct Spread {
    /// Where the table is in the state, such as `s.groups[*].members`.
    pub table: String,
    /// It is the right state if the table had no other row.
    pub state: State,
}

impl Model {
    /// A spread for each table in which a write changed or removed a row on its way from `before`
    /// to `after`.
    pub fn spreads(&self, before: &State, after: &State) -> Vec<Spread> {
        let spread = |(table, data): (String, Data)| Spread {
            table: format!("s{table}"),
            state: State::of(data, after.cursors.clone()),
        };
        self.spread(&before.data, &after.data).into_iter().map(spread).collect()
    }

    /// Whether `key` tells the rows of a table apart, as an id or a caller does. A dict with other
    /// keys is a row, and its keys are the names of fields.
    fn is_row_key(&self, key: &Data) -> bool {
        match key {
            Data::Text(text) => {
                Symbol::is_spelling(text) || self.class_of(&Term::text(text)).is_some()
            }
            other => matches!(other, Data::Tuple(_)),
        }
    }

    fn is_row(&self, item: &Data) -> bool {
        match item {
            Data::Text(text) => {
                Symbol::is_spelling(text) || self.callers().any(|it| it.as_str() == text)
            }
            other => matches!(other, Data::Tuple(_) | Data::Record(..) | Data::Dict(_)),
        }
    }

    /// Each table below `after`, with `after` as it would be if the change had spread in that table.
    fn spread(&self, before: &Data, after: &Data) -> Vec<(String, Data)> {
        let mut all = Vec::new();
        match (before, after) {
            _ if before == after => {}
            (Data::Record(names, old), Data::Record(same, new)) if names == same => {
                for (at, name) in names.iter().enumerate() {
                    for (table, data) in self.spread(&old[at], &new[at]) {
                        let mut fields = new.clone();
                        fields[at] = data;
                        all.push((format!(".{name}{table}"), Data::Record(names.clone(), fields)));
                    }
                }
            }
            (Data::Dict(old), Data::Dict(new)) => {
                for (key, row) in old {
                    let Some(at) = new.iter().position(|(own, _)| own == key) else {
                        all.extend(
                            self.is_row_key(key).then(|| (String::new(), Data::Dict(Vec::new()))),
                        );
                        continue;
                    };
                    let (changed, is_table) = (&new[at].1, self.is_row_key(key));
                    if is_table && like(row, row, changed) != *row {
                        let hit = |(key, other): &(Data, Data)| {
                            (
                                key.clone(),
                                if other == changed {
                                    other.clone()
                                } else {
                                    like(other, row, changed)
                                },
                            )
                        };
                        all.push((String::new(), Data::Dict(new.iter().map(hit).collect())));
                    }
                    let step = match key {
                        Data::Text(name) if !is_table => format!("[{name:?}]"),
                        _ => "[*]".to_owned(),
                    };
                    for (table, data) in self.spread(row, changed) {
                        let mut entries = new.clone();
                        entries[at].1 = data;
                        all.push((format!("{step}{table}"), Data::Dict(entries)));
                    }
                }
            }
            (Data::List(old), Data::List(new)) if old.iter().all(|it| self.is_row(it)) => {
                let mut changed = old.iter().zip(new).filter(|(old, new)| old != new);
                if new.len() + 1 == old.len() && new.iter().all(|it| old.contains(it)) {
                    all.push((String::new(), Data::List(Vec::new())));
                } else if let (true, Some((row @ Data::Record(..), changed)), None) =
                    (old.len() == new.len(), changed.next(), changed.next())
                {
                    let rows = new.iter().map(|other| {
                        if other == changed { other.clone() } else { like(other, row, changed) }
                    });
                    all.extend(
                        (like(row, row, changed) != *row)
                            .then(|| (String::new(), Data::List(rows.collect()))),
                    );
                }
            }
            _ => {}
        }
        all
    }
}

/// `other`, after what turned `old` into `new` has been done to it too. What was only added is left out.
fn like(other: &Data, old: &Data, new: &Data) -> Data {
    match (other, old, new) {
        _ if old == new => other.clone(),
        (Data::Record(names, fields), Data::Record(same, old), Data::Record(_, new))
            if names == same && old.len() == new.len() =>
        {
            let fields =
                itertools::izip!(fields, old, new).map(|(other, old, new)| like(other, old, new));
            Data::Record(names.clone(), fields.collect())
        }
        (Data::Dict(entries), Data::Dict(old), Data::Dict(new)) => {
            let entry = |(key, value): &(Data, Data)| {
                let [old, new] =
                    [old, new].map(|all| all.iter().find(|(own, _)| own == key).map(|(_, it)| it));
                Some((
                    key.clone(),
                    old.map_or(Some(value.clone()), |old| Some(like(value, old, new?)))?,
                ))
            };
            Data::Dict(entries.iter().filter_map(entry).collect())
        }
        (Data::List(items), Data::List(old), Data::List(new)) => Data::List(
            items.iter().filter(|it| new.contains(it) || !old.contains(it)).cloned().collect(),
        ),
        (Data::Record(..) | Data::Dict(_) | Data::List(_), ..) => other.clone(),
        _ => new.clone(),
    }
}
