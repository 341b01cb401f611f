//! Draws random calls by swarm testing.
//!
//! Each sequence keeps only a few operations, callers and values. With all of them in play, the
//! steps would spread thin and never empty an account.

use std::collections::HashMap;
use std::rc::Rc;

use blindgate_base::random::Dice;
use blindgate_base::source::BadInput;
use blindgate_contract::call::{Call, Caller, Name};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::term::Term;
use itertools::Itertools;

use super::scene::Scene;
use crate::model::{CURSOR, Domain, DomainSource, Glimpse, Model, Operation, Ref, Tree};

/// What the calls of a sequence have left for later ones to use.
#[derive(Clone, Default)]
pub(super) struct Stock {
    /// The ids and tokens, each with who made it. The one that was used last comes last.
    pub ids: Vec<(Symbol, Caller)>,
    /// For each page that has a cursor, the call for the page after it.
    pub next_pages: Vec<Call>,
    /// The writes that succeeded.
    writes: Vec<Rc<Call>>,
    label: u32,
}

impl Stock {
    pub fn new(model: &Model) -> Self {
        Self {
            ids: model.seeded.iter().map(|id| (id.clone(), Caller::Nobody)).collect(),
            ..Self::default()
        }
    }

    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.ids.iter().map(|(id, _)| id)
    }

    /// Whether all that `call` needs has been made.
    pub fn has_all_for(&self, call: &Call) -> bool {
        call.needs().all(|id| self.symbols().contains(&id))
    }

    /// Takes in a call that was played.
    pub fn note(&mut self, model: &Model, call: &Call, glimpse: &Glimpse) {
        self.label = call.label;
        if glimpse.status < 400 && !model.is_read(call) {
            self.writes.push(Rc::new(call.clone()));
            for id in call.needs() {
                if let Some(at) = self.ids.iter().position(|(own, _)| *own == id) {
                    self.ids[at..].rotate_left(1);
                }
            }
        }
        for id in &glimpse.made {
            self.ids.retain(|(own, _)| own != id);
            self.ids.push((id.clone(), call.who.clone()));
            let arguments =
                model.operations.get(&call.operation).into_iter().flat_map(|it| &it.arguments);
            for (key, _) in
                arguments.filter(|(_, it)| it.source == DomainSource::Cursor && id.is_id_of(CURSOR))
            {
                let arguments = call.arguments.with(key, Some(Term::Id(id.clone())));
                self.next_pages.push(Call { arguments, ..call.clone() });
            }
        }
    }
}

/// A generator of random calls, from a subset of the operations and values.
pub(super) struct Swarm<'m> {
    /// The operations in play. A write is listed several times, to be drawn more often than a read.
    choices: Vec<Rc<Choice<'m>>>,
    /// Whether it leaves nothing out, and sends no null and no id that names nothing.
    is_full: bool,
}

/// An operation in play, with the fixed callers and the values of each argument that were kept.
struct Choice<'m> {
    operation: &'m Operation,
    callers: Vec<&'m Name>,
    values: Vec<Vec<&'m Option<Term>>>,
}

/// Keeps the same few values wherever they occur, so that operations meet on them.
#[derive(Default)]
struct ValueSubset<'m> {
    /// A random rank for each value. The lowest ranks are kept.
    rank: HashMap<Option<Term>, usize>,
    /// How many values are kept for each name of an argument.
    breadth: HashMap<&'m str, Option<usize>>,
}

impl<'m> ValueSubset<'m> {
    fn few<T>(
        &mut self,
        key: &'m str,
        all: &'m [T],
        term: fn(&T) -> Option<Term>,
        dice: &mut Dice,
    ) -> Vec<&'m T> {
        // None keeps every value.
        const BREADTHS: [Option<usize>; 6] = [Some(1), Some(1), Some(2), Some(3), None, None];
        let breadth =
            *self.breadth.entry(key).or_insert_with(|| BREADTHS[dice.below(BREADTHS.len())]);
        let mut rank =
            |item: &T| *self.rank.entry(term(item)).or_insert_with(|| dice.below(1 << 30));
        let ranked = all.iter().map(|item| (rank(item), item)).sorted_by_key(|(rank, _)| *rank);
        ranked.take(breadth.unwrap_or(all.len())).map(|(_, item)| item).collect()
    }
}

impl<'m> Swarm<'m> {
    /// A swarm that keeps one of `operations` for sure, and each other with a chance of `keep`
    /// percent.
    pub fn among(operations: &[&'m Operation], dice: &mut Dice, keep: usize) -> Self {
        let (mut subset, mut choices) = (ValueSubset::default(), Vec::new());
        let sure = dice.below(operations.len());
        for (index, operation) in operations.iter().copied().enumerate() {
            if index == sure || dice.percent(keep) {
                let callers = subset.few("who", &operation.callers, |who| Some(who.term()), dice);
                let values = operation
                    .arguments
                    .iter()
                    .map(|(key, domain)| subset.few(key, &domain.values, Clone::clone, dice));
                let choice = Rc::new(Choice { operation, callers, values: values.collect() });
                choices.extend(std::iter::repeat_n(choice, if operation.is_read { 1 } else { 5 }));
            }
        }
        Self { choices, is_full: false }
    }

    /// A swarm of `operations` with all their values.
    pub fn of(operations: impl IntoIterator<Item = &'m Operation>) -> Self {
        let choice = |operation: &'m Operation| {
            let values =
                operation.arguments.iter().map(|(_, domain)| domain.values.iter().collect());
            Rc::new(Choice {
                operation,
                callers: operation.callers.iter().collect(),
                values: values.collect(),
            })
        };
        Self { choices: operations.into_iter().map(choice).collect(), is_full: false }
    }

    /// The same swarm, but it gives every optional input a value.
    pub fn full(self) -> Self {
        Self { is_full: true, ..self }
    }

    /// The next call, unless the operations need ids that nothing has made.
    pub fn draw(&self, stock: &Stock, dice: &mut Dice) -> Option<Call> {
        let call = (0..8).find_map(|_| self.call(dice.pick(&self.choices)?, stock, dice))?;
        Some(Call { label: stock.label + 1, ..call })
    }

    /// Up to `count` calls, each of which could come next.
    pub fn draws(&self, count: usize, stock: &Stock, dice: &mut Dice) -> Vec<Call> {
        (0..count).filter_map(|_| self.draw(stock, dice)).collect()
    }

    fn call(&self, choice: &Choice<'_>, stock: &Stock, dice: &mut Dice) -> Option<Call> {
        let operation = choice.operation;
        // Many an app takes a cursor only with the arguments of the request that got it.
        let next_page = stock.next_pages.iter().rfind(|it| it.operation == operation.name);
        if let Some(call) = next_page.filter(|_| !self.is_full && dice.percent(50)) {
            return Some(call.clone());
        }
        let is_sparse = !self.is_full && dice.percent(15);
        let mut draw = Draw {
            is_sparse,
            stock,
            dice,
            is_full: self.is_full,
            likes_latest: true,
            maker: None,
            operation,
        };
        let mut call = Call::new(&operation.name, Caller::Nobody);
        for ((key, domain), values) in operation.arguments.iter().zip(&choice.values) {
            call.arguments.set(key, draw.value(domain, values)?);
        }
        call.who = draw.caller(&choice.callers)?;
        let earlier = stock
            .writes
            .iter()
            .rev()
            .filter(|it| it.operation == operation.name && it.alteration.is_none());
        let age = dice.below(3);
        let Some(earlier) =
            earlier.take(age + 1).last().filter(|_| !self.is_full && dice.percent(12))
        else {
            return Some(call).filter(|it| operation.has_enough_fields(it));
        };
        // A client sends a request again: as it was, or with one thing changed.
        let mut again = Call { wait: None, ..(**earlier).clone() };
        match operation.arguments.get(dice.below(operation.arguments.len() + 1)) {
            _ if dice.percent(40) => {}
            Some((key, _)) => again.arguments.set(key, call.arguments.get(key).cloned()),
            None => again.who = call.who,
        }
        Some(again).filter(|it| operation.has_enough_fields(it))
    }
}

/// One call while it is being drawn.
struct Draw<'a> {
    operation: &'a Operation,
    stock: &'a Stock,
    dice: &'a mut Dice,
    is_full: bool,
    /// Whether an id is most often the one that was used last.
    likes_latest: bool,
    /// Whether it leaves out most of what is optional.
    is_sparse: bool,
    /// Who made one of the ids that it has drawn.
    maker: Option<&'a Caller>,
}

impl<'a> Draw<'a> {
    fn caller(&mut self, fixed: &[&Name]) -> Option<Caller> {
        let operation = self.operation;
        if let Some(maker) = self.maker.filter(|_| self.dice.percent(80)) {
            return Some(maker.clone());
        } else if !operation.takes_who() || (operation.may_be_anonymous && self.dice.percent(25)) {
            return Some(Caller::Nobody);
        }
        let holders = self
            .stock
            .symbols()
            .filter(|_| !operation.made_callers.is_empty())
            .filter_map(Symbol::holder);
        let made = holders
            .map(|id| Caller::Named(Name::Made(id)))
            .filter(|it| operation.is_called_by(it))
            .collect_vec();
        match made.last() {
            Some(_) if !fixed.is_empty() && self.dice.percent(30) => {}
            Some(latest) if self.dice.percent(40) => return Some(latest.clone()),
            Some(_) => return self.dice.pick(&made).cloned(),
            None => {}
        }
        let fixed = self.dice.pick(fixed).map(|who| Caller::Named((*who).clone()));
        fixed.or(operation.may_be_anonymous.then_some(Caller::Nobody))
    }

    /// A value of `domain`, whose whole values are cut down to `values`. The inner `None` leaves the
    /// place out.
    fn value(&mut self, domain: &Domain, values: &[&Option<Term>]) -> Option<Option<Term>> {
        if self.is_sparse && domain.is_optional() && self.dice.percent(80) {
            return Some(None);
        }
        let is_there = |it: &&&Option<Term>| it.as_ref().is_some_and(|it| *it != Term::NULL);
        let full = values.iter().filter(|it| self.is_full && is_there(it)).copied().collect_vec();
        let others = domain.refs.len() + domain.trees.len();
        if others > 0
            && (values.is_empty() || (self.is_full && full.is_empty()) || self.dice.percent(60))
        {
            let at = self.dice.below(others);
            let drawn = match domain.refs.get(at) {
                Some(ids) => self.id(ids).map(Term::Id),
                None => self.tree(&domain.trees[at - domain.refs.len()]),
            };
            if drawn.is_some() {
                return Some(drawn);
            }
        }
        self.dice.pick(if full.is_empty() { values } else { &full }).map(|it| (*it).clone())
    }

    fn part(&mut self, domain: &Domain) -> Option<Option<Term>> {
        self.value(domain, &domain.values.iter().collect_vec())
    }

    fn tree(&mut self, tree: &Tree) -> Option<Term> {
        Some(match tree {
            Tree::List(items) => Term::List(
                items
                    .iter()
                    .map(|it| self.part(it))
                    .collect::<Option<Vec<_>>>()?
                    .into_iter()
                    .flatten()
                    .collect(),
            ),
            Tree::Object(fields) => {
                let fields = fields
                    .iter()
                    .map(|(key, it)| Some(self.part(it)?.map(|value| (key.clone(), value))));
                Term::Object(fields.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
            }
            Tree::ListOf { item, lengths, is_distinct } => {
                let length = lengths.start() + self.dice.below(lengths.end() - lengths.start() + 1);
                let length = if self.is_full { length.max(2).min(*lengths.end()) } else { length };
                let (avoids_repeats, mut items) =
                    (*is_distinct || self.dice.percent(80), Vec::<Term>::new());
                let shares_an_id = |a: &Term, b: &Term| {
                    a.leaves().any(|it| it.as_id().is_some() && b.leaves().contains(it))
                };
                for _ in 0..4 * length {
                    let Some(new) = self.part(item)?.filter(|_| items.len() < length) else {
                        continue;
                    };
                    self.likes_latest = false;
                    let is_repeat = items.iter().any(|it| *it == new || shares_an_id(it, &new));
                    items.extend((!is_repeat || !avoids_repeats).then_some(new));
                }
                self.likes_latest = true;
                Term::List(Some(items).filter(|it| it.len() >= *lengths.start())?)
            }
        })
    }

    fn id(&mut self, Ref { kind, unknown }: &Ref) -> Option<Symbol> {
        if *unknown && !self.is_full && self.dice.percent(6) {
            return Some(Symbol::unknown(kind));
        }
        let mut latest_first = self.stock.ids.iter().rev().filter(|(id, _)| id.is_id_of(kind));
        let age = if self.likes_latest && self.dice.percent(60) {
            0
        } else {
            self.dice.below(latest_first.clone().count())
        };
        let (id, maker) = latest_first.nth(age)?;
        if maker.name().is_some() && self.operation.is_called_by(maker) {
            self.maker = Some(maker);
        }
        Some(id.clone())
    }
}

/// The random sequence of one seed: one of `leads`, and then up to `steps` calls. Half of the calls
/// that the model refuses are dropped, to leave room for calls that have an effect.
pub(super) fn sequence(
    model: &Model,
    leads: &[Vec<Call>],
    dice: &mut Dice,
    steps: usize,
) -> Result<Vec<Call>, BadInput> {
    let swarm = Swarm::among(&model.operations.values().collect_vec(), dice, 75);
    let mut scene = Scene::after(model, dice.pick(leads).map_or(&[], Vec::as_slice))?;
    let length = scene.calls.len() + steps;
    for _ in 0..steps * 8 {
        let Some(call) = swarm.draw(&scene.stock, dice).filter(|_| scene.calls.len() < length)
        else {
            continue;
        };
        scene.add_first([call], |_, it| it.succeeds() || dice.percent(50))?;
    }
    Ok(scene.calls)
}
