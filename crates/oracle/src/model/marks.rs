//! Watches how the conditions of a model come out, so that the planner can aim inside a branch.
//!
//! `syntax::instrument` puts a call of `_compare` in the place of each comparison, and one of `_either`
//! in the place of `and` and `or`.

use starlark::environment::GlobalsBuilder;
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::{UnpackValue, Value};
use starlark_syntax::syntax::ast::BinOp;

use super::builtins::trace;
use super::syntax::COMPARISONS;

/// How one condition in the model came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mark {
    /// The number of the condition's expression in the model's text.
    pub place: u32,
    pub outcome: Outcome,
}

/// What is noted of a condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    /// For integers, the left side minus the right, clamped to ±2: `9 < 10` gives -1. For other
    /// values, 1 if the comparison held and 0 if not.
    Gap(i8),
    /// Within one call a comparison turned to this, as when only a later item of a list is refused.
    Turned(bool),
    /// The truth of each operand of `and` or `or`.
    Operands(bool, bool),
}

/// The marks of one call.
#[derive(Debug, Default)]
pub(super) struct Marks {
    pub all: Vec<Mark>,
    /// How each comparison came out last.
    latest: Vec<(u32, bool)>,
}

impl Marks {
    fn add(&mut self, place: u32, outcome: Outcome) {
        let mark = Mark { place, outcome };
        if !self.all.contains(&mark) {
            self.all.push(mark);
        }
    }

    fn compared(&mut self, place: u32, holds: bool, gap: i8) {
        self.add(place, Outcome::Gap(gap));
        match self.latest.iter_mut().find(|(own, _)| *own == place) {
            Some((_, before)) if *before == holds => {}
            Some((_, before)) => {
                *before = holds;
                self.add(place, Outcome::Turned(holds));
            }
            None => self.latest.push((place, holds)),
        }
    }
}

#[starlark_module]
pub(super) fn watchers(builder: &mut GlobalsBuilder) {
    fn _compare<'v>(
        #[starlark(require = pos)] place: u32,
        #[starlark(require = pos)] code: u32,
        #[starlark(require = pos)] left: Value<'v>,
        #[starlark(require = pos)] right: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<bool> {
        let holds = match COMPARISONS.get(code as usize) {
            Some(BinOp::Equal) => left.equals(right)?,
            Some(BinOp::NotEqual) => !left.equals(right)?,
            Some(BinOp::Less) => left.compare(right)?.is_lt(),
            Some(BinOp::LessOrEqual) => left.compare(right)?.is_le(),
            Some(BinOp::Greater) => left.compare(right)?.is_gt(),
            Some(BinOp::GreaterOrEqual) => left.compare(right)?.is_ge(),
            Some(BinOp::In) => right.is_in(left)?,
            _ => !right.is_in(left)?,
        };
        if let Some(trace) = trace(eval)
            && let Some(marks) = &mut *trace.marks.borrow_mut()
        {
            let integer = |value| i64::unpack_value(value).ok().flatten();
            let gap = match integer(left).zip(integer(right)) {
                Some((left, right)) => left.saturating_sub(right).clamp(-2, 2) as i8,
                None => i8::from(holds),
            };
            marks.compared(place, holds, gap);
        }
        Ok(holds)
    }

    /// `left or right()` if `is_or`, and else `left and right()`. For the planner, `right` also runs
    /// where `left` has decided. It has no effects, and an error of it there is no error.
    fn _either<'v>(
        #[starlark(require = pos)] place: u32,
        #[starlark(require = pos)] is_or: bool,
        #[starlark(require = pos)] left: Value<'v>,
        #[starlark(require = pos)] right: Value<'v>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        let (trace, first) = (trace(eval).filter(|it| it.marks.borrow().is_some()), left.to_bool());
        let (result, second) = match trace {
            _ if first != is_or => eval.eval_function(right, &[], &[]).map(|it| (it, Some(it)))?,
            None => (left, None),
            Some(trace) if trace.guarded.borrow().contains(&place) => (left, None),
            Some(trace) => {
                let marks = trace.marks.take();
                let second = eval.eval_function(right, &[], &[]).ok();
                trace.marks.replace(marks);
                trace.guarded.borrow_mut().extend(second.is_none().then_some(place));
                (left, second)
            }
        };
        if let Some((trace, second)) = trace.zip(second)
            && let Some(marks) = &mut *trace.marks.borrow_mut()
        {
            marks.add(place, Outcome::Operands(first, second.to_bool()));
        }
        Ok(result)
    }
}
