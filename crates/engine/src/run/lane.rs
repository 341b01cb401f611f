//! One deployment's part in a run.

use std::collections::HashSet;
use std::time::Duration;

use blindgate_base::failure::{Halt, lock};
use blindgate_contract::evidence::Oracle;
use blindgate_contract::step::{Probe, Stage, Step};
use blindgate_contract::{Check, ClaimId};
use blindgate_driver::{Driver, Sibling};
use blindgate_oracle::judge::Finding;
use blindgate_oracle::model::Branch;
use blindgate_oracle::plan::{self, Plan, Sequence};
use blindgate_oracle::verifier::Verifier;
use itertools::Itertools;

use super::Sabotage;
use super::board::{Board, Haul};
use super::bout::Played;
use super::cards::Violation;
use crate::candidate::queries;

pub(super) struct Lane<'a> {
    pub board: &'a Board,
    pub verifier: &'a Verifier,
    pub plan: &'a Plan,
    /// The stage for which what it finds now counts.
    pub stage: Stage,
    pub sabotage: Option<Sabotage>,
    /// The branches of late writes that have been played without haste.
    pub waited_out: HashSet<Branch>,
    pub last_steps: Vec<Step>,
    /// Of the latest sequence that changed the state. Not every reset is read back.
    pub last_change: Option<Vec<Step>>,
    /// The symptoms for which the first wrong step has been looked for.
    pub traced: HashSet<(Stage, ClaimId, String)>,
    /// The deployment is in no state to be judged further.
    pub stranded: bool,
    pub findings: usize,
}

/// Plays sequences from the board on one more deployment.
pub(super) async fn help(board: &Board, sibling: &Sibling) -> Result<(), Halt> {
    let none_left = async {
        while board.left() > 0 {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let queries = queries(&board.verifier);
    let mut driver = tokio::select! {
        // A machine may be too small for another deployment, which is not the app's fault.
        Ok(driver) = sibling.start(&board.verifier.contract, &queries) => driver,
        () = none_left => return Ok(()),
    };
    let mut lane = Lane::new(board, Stage::Behavioral);
    while lane.next(&mut driver).await? {}
    lane.check_exits(&driver).await?;
    lane.leave(&driver, "another deployment").await;
    Ok(())
}

impl<'a> Lane<'a> {
    pub fn new(board: &'a Board, stage: Stage) -> Self {
        Self {
            board,
            verifier: &board.verifier,
            plan: &board.plan,
            stage,
            sabotage: None,
            waited_out: HashSet::new(),
            last_steps: Vec::new(),
            last_change: None,
            traced: HashSet::new(),
            stranded: false,
            findings: 0,
        }
    }

    pub fn haul<T>(&self, work: impl FnOnce(&mut Haul) -> T) -> T {
        self.board.haul(self.stage, work)
    }

    pub fn is_over(&self) -> bool {
        self.stranded || self.board.is_over()
    }

    /// Plays the board's next sequence, if there is one for it.
    pub async fn next(&mut self, driver: &mut Driver<'a>) -> Result<bool, Halt> {
        let Some(index) = (!self.is_over()).then(|| self.board.take()).flatten() else {
            return Ok(false);
        };
        self.play_planned(driver, index).await?;
        self.haul(|haul| haul.open -= 1);
        Ok(true)
    }

    pub async fn play_planned(
        &mut self,
        driver: &mut Driver<'a>,
        index: usize,
    ) -> Result<(), Halt> {
        let sequences = &self.plan.sequences;
        self.stage = sequences[index].probe.stage();
        let first_stage = sequences.partition_point(|it| it.probe.stage() == Stage::Fast);
        let is_skipped = index + 1 == first_stage.min(2) && self.break_the_gate().await?;
        if !is_skipped && self.sequence(driver, &sequences[index]).await? {
            self.haul(|haul| haul.played.insert(index));
        }
        Ok(())
    }

    /// Breaks the gate as the options ask. True if what comes next is to be skipped.
    pub async fn break_the_gate(&self) -> Result<bool, Halt> {
        let model = &self.verifier.model;
        match self.sabotage {
            None => Ok(false),
            Some(Sabotage::Skip) => Ok(true),
            // The model has no rule with this number.
            Some(Sabotage::OracleThrows) => Ok(model
                .visit(&model.start, |session| session.invariant(usize::MAX, &Default::default()))
                .map(|_| false)?),
            // A real bug's message may quote anything, so this one quotes the worst.
            Some(Sabotage::Crash) => panic!("a crash on purpose: {:?}", self.verifier.final_bank),
            Some(Sabotage::TimeOut) => std::future::pending().await,
        }
    }

    pub fn claim_for(&self, check: Check) -> &'a ClaimId {
        self.verifier.contract.claims.blamed_for(check)
    }

    /// The claims that cannot pass without `sequence`.
    pub fn claims_served(&self, sequence: &Sequence) -> Result<Vec<ClaimId>, Halt> {
        let model = &self.verifier.model;
        if let Some(check) = sequence.probe.check() {
            return Ok(vec![self.claim_for(check).clone()]);
        }
        let branches = plan::branches(self.verifier, sequence)?;
        let of_branches =
            branches.iter().skip(sequence.unread).map(|branch| model.claim(branch.site));
        Ok(of_branches
            .chain(sequence.relation.map(|index| &model.relations[index].claim))
            .unique()
            .cloned()
            .collect())
    }

    pub fn doubt(&self, claim: &ClaimId, why: &str) {
        self.haul(|haul| haul.tally.doubt(claim, why));
    }

    /// Adds what a sequence showed. `suspects` are shorter steps that may show the same.
    pub fn record(&mut self, sequence: &Sequence, played: &Played, suspects: Vec<Vec<Step>>) {
        self.findings += played.notes.findings.len();
        self.haul(|haul| {
            for finding in &played.notes.findings {
                haul.keep(Violation::new(
                    self.verifier,
                    finding,
                    sequence,
                    played,
                    suspects.clone(),
                ));
            }
            haul.tally.add(sequence.probe, &played.notes);
            haul.tally
                .waived
                .extend(played.notes.known.iter().map(|it| self.verifier.known[*it].claim.clone()));
            haul.stranded |= self.stranded;
        });
    }

    pub fn note_the_time(&self, played: &Played, driver: &Driver<'_>) {
        if !played.notes.findings.is_empty() {
            let now = driver.now().as_secs_f64();
            self.haul(|haul| _ = haul.totals.first_failure_seconds.get_or_insert(now));
        }
    }

    pub async fn check_exits(&mut self, driver: &Driver<'_>) -> Result<(), Halt> {
        if let Some(exits) = driver.exits().await?.filter(|_| !self.stranded) {
            self.stage = self.board.horizon();
            self.strand("the app keeps running", exits);
        }
        Ok(())
    }

    /// The app fails as a whole, and at no step in particular.
    pub fn strand(&mut self, expected: &str, observed: String) {
        let finding = Finding {
            claim: self.claim_for(Check::Boot).clone(),
            oracle: Oracle::Liveness,
            culprit: String::new(),
            spots: Vec::new(),
            expected: expected.to_owned(),
            observed,
        };
        let sequence = Sequence::new(Probe::Boot, self.plan.seed.clone(), Vec::new());
        self.stranded = true;
        self.record(&sequence, &Played::of(finding), Vec::new());
    }

    /// Keeps what the run needs of a deployment that is about to go.
    pub async fn leave(self, driver: &Driver<'_>, name: &str) {
        let logs = match self.findings {
            0 => String::new(),
            _ => format!("==> {name} <==\n{}", driver.logs().await),
        };
        let mut others = lock(&self.board.others);
        others.0 += driver.requests();
        others.1 += &logs;
    }
}
