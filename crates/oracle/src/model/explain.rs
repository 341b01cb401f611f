//! Adds to an error of the model the steps that lead to it, and what they print.

use blindgate_base::source::BadInput;
use blindgate_contract::call::Call;
use blindgate_contract::step::renumber;
use itertools::Itertools;

use super::Model;
use crate::shrink::Shrinker;

impl Model {
    /// What each of `calls` prints when they are played from the start.
    pub fn printed_by(&self, calls: &[Call]) -> Vec<Vec<String>> {
        let printed = self
            .visit(&self.start, |session| Ok(calls.iter().map(|it| session.printed(it)).collect()));
        printed.unwrap_or_default()
    }

    /// The error that `calls` end in, unless one needs an id that is never made.
    fn error_of(&self, calls: &[Call]) -> Option<BadInput> {
        let (mut state, mut made) = (self.start.clone(), self.seeded.clone());
        for call in calls {
            call.needs().all(|id| made.contains(&id)).then_some(())?;
            match self.effect(&state, call) {
                Ok(effect) => (state, made) = (effect.state, [made, effect.made].concat()),
                Err(error) => return Some(error),
            }
        }
        None
    }

    /// `error`, which came at or after the last of `calls`, with the fewest of them that lead to it.
    pub fn explained(&self, mut error: BadInput, mut calls: Vec<Call>) -> BadInput {
        let place = (error.path.clone(), error.line());
        let is_same = |it: &BadInput| (it.path.clone(), it.line()) == place;
        // A model that was stopped at a limit would take as long for each further try.
        if !error.problem.starts_with("the model was")
            && self.error_of(&calls).is_some_and(|it| is_same(&it))
        {
            let mut shrinker = Shrinker::new(calls);
            while let Some(shorter) = shrinker.propose() {
                if self.error_of(&shorter).is_some_and(|it| is_same(&it)) {
                    shrinker.accept(shorter);
                }
            }
            calls = shrinker.finish();
            renumber(&mut calls);
            error = self.error_of(&calls).unwrap_or(error);
            error
                .remedy
                .truncate(error.remedy.find("\nThe call was").unwrap_or(error.remedy.len()));
        } else if error.problem.starts_with("the model was") {
            return error;
        }
        let step = |(index, (call, printed)): (usize, (&Call, Vec<String>))| {
            format!(
                "\n{:>4}. {call}{}",
                index + 1,
                printed.iter().map(|it| format!("\n      prints {it}")).format("")
            )
        };
        let steps = calls.iter().zip(self.printed_by(&calls)).enumerate().map(step).join("");
        if !steps.is_empty() {
            error.remedy += &format!("\nThese steps lead to it:{steps}");
        }
        error
    }
}
