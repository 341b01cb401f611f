//! This module applies the stopping rules: it counts what a series and its author have used, and
//! what they have left.

use blindgate_base::text::clip;
use blindgate_contract::evidence::Verdict;
use blindgate_contract::step::Stage;
use jiff::{SignedDuration, Timestamp};

use super::Terms;
use super::{Act, Execution, History, Rules, SeriesId, Start, Whose};

/// The tolerance for floating-point error when a sum of costs is compared with its limit.
const ROUNDING: f64 = 1e-6;

/// The executions and limits of one series or one author, with the owner's extensions added.
struct Budget<'a> {
    /// The series or the author, worded as the subject of a refusal.
    name: String,
    /// The executions that count against this budget, latest first.
    executions: Vec<&'a Execution>,
    rounds: usize,
    cost: f64,
    /// The number of the last execution before the owner's latest extension, or 0. Identical
    /// failures up to it are forgiven.
    excused: usize,
}

fn cost(start: &Start) -> f64 {
    start.declared.iter().filter_map(|declared| declared.cost).fold(0.0, |sum, cost| sum + cost)
}

impl Budget<'_> {
    fn spent(&self) -> usize {
        self.executions.iter().filter(|it| it.is_spent()).count()
    }

    /// Failures under a model that has been mended since, to the present `terms`, do not count.
    fn identical_failures(&self, terms: Option<&Terms>) -> usize {
        let terms = terms.or(self.executions.first().map(|it| &it.start.terms));
        let judged = self.executions.iter().filter(|it| {
            // A pass of an earlier stage may not have come as far as the failure.
            let counts = match it.verdict() {
                Some(Verdict::Pass) => it.start.stage == Stage::System,
                verdict => verdict == Some(Verdict::Fail),
            };
            let is_current = terms.is_some_and(|terms| it.start.terms.demand_the_same(terms));
            counts && is_current && it.number() > self.excused && !it.is_final() && !it.is_twin
        });
        let symptoms: Vec<_> = judged.map(|it| it.end.as_ref()?.symptoms.as_ref()).collect();
        symptoms.iter().take_while(|each| each.is_some() && **each == symptoms[0]).count()
    }

    fn stop(&self, rules: &Rules, next: Option<&Start>) -> Option<String> {
        let (more_cost, identical) =
            (next.map_or(0.0, cost), self.identical_failures(next.map(|it| &it.terms)));
        let total = self.executions.iter().fold(more_cost, |sum, it| sum + cost(&it.start));
        let why = if self.spent() >= self.rounds {
            format!("has used all {} rounds", self.rounds)
        } else if identical >= rules.identical_failures {
            format!("has failed in the same way {identical} times in a row")
        } else if total > self.cost + ROUNDING {
            format!("has declared a cost of {total:.2}, and the limit is {}", self.cost)
        } else {
            return None;
        };
        Some(format!("{} {why}", self.name))
    }
}

impl Rules {
    /// Whether the limits across an author's series apply to `author`: they do unless it is exempt.
    pub(super) fn binds(&self, author: &str) -> bool {
        !self.author.exempt.iter().any(|name| name.eq_ignore_ascii_case(author))
    }

    /// The earliest time at which an execution still counts against its author.
    pub fn window(&self, now: Timestamp) -> Timestamp {
        let length = SignedDuration::from_hours(24 * i64::from(self.author.days));
        now.checked_sub(length).unwrap_or(Timestamp::MIN)
    }
}

impl History {
    fn budgets(
        &self,
        series: &SeriesId,
        author: &str,
        rules: &Rules,
        now: Timestamp,
    ) -> [Budget<'_>; 2] {
        let since = rules.window(now);
        let mut own = Budget {
            name: format!("the series {series}"),
            executions: self.in_part(series).rev().collect(),
            rounds: rules.series.rounds,
            cost: rules.series.cost,
            excused: 0,
        };
        let days = rules.author.days;
        let mut shared = Budget {
            name: format!("{}, in the unmerged series of {days} days,", clip(author, 100)),
            executions: self.unmerged(author, since).filter(|_| rules.binds(author)).collect(),
            rounds: rules.author.rounds,
            cost: rules.author.cost,
            excused: 0,
        };
        for decided in &self.decisions {
            let Act::Extend { whose, rounds, cost } = &decided.decision.act else { continue };
            // A series' extension also raises its author's limit, which would otherwise cancel it.
            let (for_series, for_author) = match whose {
                Whose::Series(id) => {
                    (id == series, shared.executions.iter().any(|it| it.start.series == *id))
                }
                Whose::Author(name) => (false, name == author && decided.time >= since),
            };
            for (budget, _) in
                [(&mut own, for_series), (&mut shared, for_author)].into_iter().filter(|it| it.1)
            {
                budget.rounds += rounds;
                budget.cost += cost;
                budget.excused = decided.after;
            }
        }
        [own, shared]
    }

    /// The refusal for `start`, if a stopping rule forbids it.
    pub(super) fn stop(&self, start: &Start, rules: &Rules, now: Timestamp) -> Option<String> {
        let [own, shared] = self.budgets(&start.series, &start.author, rules, now);
        let remedy =
            |flag| format!("The owner can allow more with `blindgate owner extend {flag} ...`.");
        let stop = |budget: Budget<'_>, flag| {
            budget.stop(rules, Some(start)).map(|why| format!("{why}. {}", remedy(flag)))
        };
        stop(own, "--series").or_else(|| stop(shared, "--author").map(|why| why + " If a series has merged, the owner can stop it from counting with `blindgate owner merged ...`."))
    }

    /// The rounds that both the series and its author have left. It is 0 once any stopping rule
    /// applies.
    pub fn rounds_left(&self, series: &str, author: &str, rules: &Rules, now: Timestamp) -> usize {
        let left = |budget: Budget<'_>| match budget.stop(rules, None) {
            Some(_) => 0,
            None => budget.rounds - budget.spent(),
        };
        let [own, shared] = self.budgets(&self.open_series(series), author, rules, now).map(left);
        own.min(shared)
    }
}
