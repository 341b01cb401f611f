//! A domain is the set of values that the planner may give an argument, or a part of one.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use itertools::Itertools;

/// How many combinations of its parts stand for a list or an object where all values are listed.
const EXAMPLES: usize = 4;

/// The values that the planner may send in one place.
#[derive(Clone, Debug, Default)]
pub struct Domain {
    /// Whole values. `None` leaves the argument or the field out.
    pub values: Vec<Option<Term>>,
    pub refs: Vec<Ref>,
    /// Lists and objects whose parts have domains of their own.
    pub trees: Vec<Tree>,
    pub source: Source,
    /// How many of `values`, at its end, come from the description.
    pub samples: usize,
    /// More values like those of `values`, for when a sequence needs one that is still unused.
    pub spare: Arc<[Term]>,
    /// Whether the description lists the values, as it does for a role or a status.
    pub is_enum: bool,
}

/// The ids of one kind that the app has made so far: `ref("hold")`.
#[derive(Clone, Debug)]
pub struct Ref {
    pub kind: Arc<str>,
    /// Whether an id of that kind that names nothing is sent too.
    pub unknown: bool,
}

/// A list or an object with a domain for each part.
#[derive(Clone, Debug)]
pub enum Tree {
    List(Vec<Domain>),
    Object(Vec<(String, Domain)>),
    ListOf { item: Domain, lengths: RangeInclusive<usize>, is_distinct: bool },
}

/// Who chose the values of a domain. That decides which extremes are played besides.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Source {
    /// The model's author. The published bounds are played too.
    #[default]
    Author,
    /// The author, with `only(...)`. Nothing else is played.
    Only,
    /// The author, with `examples(...)`. All extremes are played too, and the app may refuse them.
    Examples,
    /// The description. All its extremes are played too.
    Schema,
    /// The app: the argument takes the cursor that an earlier page gave.
    Cursor,
}

impl Source {
    /// Whether the values do not come from the author.
    pub fn is_derived(self) -> bool {
        matches!(self, Self::Schema | Self::Cursor)
    }
}

/// Values that are to stand in the place of others.
pub type Renaming = HashMap<Term, Term>;

impl Tree {
    /// The domain of each part of `term`, with the part, if `term` has this tree's form.
    fn parts<'a>(&'a self, term: &'a Term) -> Option<Vec<(&'a Domain, Option<&'a Term>)>> {
        match (self, term) {
            (Self::List(domains), Term::List(items)) if domains.len() == items.len() => {
                Some(domains.iter().zip(items.iter().map(Some)).collect())
            }
            (Self::ListOf { item, .. }, Term::List(items)) => {
                Some(items.iter().map(|it| (item, Some(it))).collect())
            }
            (Self::Object(domains), Term::Object(fields)) => fields
                .iter()
                .all(|(key, _)| domains.iter().any(|(own, _)| own == key))
                .then(|| domains.iter().map(|(key, domain)| (domain, fields.get(key))).collect()),
            _ => None,
        }
    }

    fn contains(&self, term: &Term) -> bool {
        let has_length = match (self, term) {
            (Self::ListOf { lengths, is_distinct, .. }, Term::List(items)) => {
                lengths.contains(&items.len()) && (!is_distinct || items.iter().all_unique())
            }
            _ => true,
        };
        has_length
            && self
                .parts(term)
                .is_some_and(|parts| parts.iter().all(|(domain, part)| domain.contains(*part)))
    }

    /// The domain of the field with this name, or of the item with this index.
    pub fn child(&self, step: &str) -> Option<&Domain> {
        match self {
            Self::List(domains) => domains.get(step.parse::<usize>().ok()?),
            Self::Object(domains) => domains.iter().find(|(key, _)| key == step).map(|(_, it)| it),
            Self::ListOf { item, .. } => Some(item),
        }
    }

    fn examples(&self, ids: &[Symbol]) -> Vec<Term> {
        let combined = |domains: Vec<&Domain>| {
            let options = domains.into_iter().map(|it| match it.is_optional() {
                true => vec![None],
                false => it.examples(ids).into_iter().map(Some).collect(),
            });
            options.multi_cartesian_product().take(EXAMPLES).collect_vec()
        };
        let list = |items: Vec<Option<Term>>| Term::List(items.into_iter().flatten().collect());
        match self {
            Self::List(domains) => {
                combined(domains.iter().collect()).into_iter().map(list).collect()
            }
            Self::ListOf { item, lengths, .. } => {
                let length = (*lengths.start()).max(1).min(*lengths.end());
                let lists = item.examples(ids).into_iter().combinations(length);
                lists.take(EXAMPLES).map(Term::List).collect()
            }
            Self::Object(domains) => {
                let object = |values: Vec<Option<Term>>| {
                    Term::Object(
                        domains
                            .iter()
                            .zip(values)
                            .filter_map(|((key, _), it)| Some((key.clone(), it?)))
                            .collect(),
                    )
                };
                combined(domains.iter().map(|(_, it)| it).collect())
                    .into_iter()
                    .map(object)
                    .collect()
            }
        }
    }
}

impl Domain {
    pub fn of(value: Option<Term>) -> Self {
        Self { values: vec![value], ..Self::default() }
    }

    /// Whether the argument or the field may be left out.
    pub fn is_optional(&self) -> bool {
        self.values.contains(&None)
    }

    /// The whole values that the author has listed.
    pub fn special(&self) -> impl Iterator<Item = &Term> {
        self.values[..self.values.len() - self.samples].iter().flatten()
    }

    /// Its whole values.
    pub fn listed(&self) -> impl Iterator<Item = &Term> {
        self.values.iter().flatten()
    }

    /// Every text in it, at any depth, that the description does not list.
    pub(super) fn free_texts(&self) -> Vec<String> {
        let own =
            self.listed().chain(&*self.spare).filter(|_| !self.is_enum).flat_map(Term::leaves);
        let own = own.filter_map(|it| Some(it.as_plain()?.as_str()?.to_owned()));
        let parts = self.trees.iter().flat_map(|tree| match tree {
            Tree::List(items) => items.iter().collect_vec(),
            Tree::Object(fields) => fields.iter().map(|(_, it)| it).collect(),
            Tree::ListOf { item, .. } => vec![item],
        });
        own.chain(parts.flat_map(Self::free_texts)).collect()
    }

    /// Whether the planner has more than one thing to send here.
    pub fn varies(&self) -> bool {
        self.values.len() > 1
            || !self.refs.is_empty()
            || !self.trees.is_empty()
            || self.source == Source::Cursor
    }

    pub fn takes_id(&self, id: &Symbol) -> bool {
        self.refs.iter().any(|it| id.is_id_of(&it.kind))
    }

    pub fn contains(&self, value: Option<&Term>) -> bool {
        let Some(term) = value else { return self.is_optional() };
        self.listed().chain(&*self.spare).contains(term)
            || term.as_id().is_some_and(|id| self.takes_id(id) || self.source == Source::Cursor)
            || self.trees.iter().any(|tree| tree.contains(term))
    }

    /// The tree by which `term` was drawn. None if it was drawn whole.
    pub fn tree_of(&self, term: &Term) -> Option<&Tree> {
        let has_its_form = |tree: &&Tree| tree.parts(term).is_some();
        match self.trees.as_slice() {
            _ if self.listed().contains(term) => None,
            [only] => Some(only).filter(has_its_form),
            all => all.iter().find(|tree| tree.contains(term)),
        }
    }

    /// Calls `see` for each part of `term` that was drawn whole, with the domain that it is from.
    pub fn each_choice<'a>(&'a self, term: &'a Term, see: &mut impl FnMut(&'a Self, &'a Term)) {
        match self.tree_of(term).and_then(|tree| tree.parts(term)) {
            Some(parts) => parts.into_iter().for_each(|(domain, part)| {
                part.into_iter().for_each(|it| domain.each_choice(it, see))
            }),
            None => see(self, term),
        }
    }

    /// `term` with its choices renamed, wherever the new value is in the domain of its place.
    pub fn renamed(&self, term: &Term, names: &Renaming) -> Term {
        let Some(tree) = self.tree_of(term) else {
            return names.get(term).filter(|new| self.contains(Some(new))).unwrap_or(term).clone();
        };
        let part = |step: &str, part: &Term| {
            tree.child(step).map_or_else(|| part.clone(), |it| it.renamed(part, names))
        };
        let new = match term {
            Term::List(items) => Term::List(
                items.iter().enumerate().map(|(at, it)| part(&at.to_string(), it)).collect(),
            ),
            Term::Object(fields) => {
                Term::Object(fields.iter().map(|(key, it)| (key.clone(), part(key, it))).collect())
            }
            leaf => leaf.clone(),
        };
        if new == *term || tree.contains(&new) { new } else { term.clone() }
    }

    /// Its whole values, those of `ids` that it takes, and a few of each tree.
    pub fn examples(&self, ids: &[Symbol]) -> Vec<Term> {
        let is_known =
            |term: &&Term| term.leaves().filter_map(Term::as_id).all(|id| ids.contains(id));
        let taken = ids.iter().filter(|id| self.takes_id(id)).cloned().map(Term::Id);
        let trees = self.trees.iter().flat_map(|tree| tree.examples(ids));
        self.listed().filter(is_known).cloned().chain(taken).chain(trees).collect()
    }
}
