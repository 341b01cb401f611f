//! One deployment's part in a run.

use std::collections::HashSet;
use std::time::Duration;

use itertools::Itertools;

use super::Sabotage;
use super::board::{Board, Haul};
use super::bout::Played;
use super::cards::Violation;
use crate::bundle::Bundle;
use crate::contract::{Check, ClaimId};
use crate::failure::lock;
use crate::judge::{Finding, Oracle};
use crate::model::Branch;
use crate::plan::{self, Plan, Probe, Sequence, Stage, Step};
use crate::probe::{Halt, Player, Sibling};

pub(super) struct Lane<'a> {
    pub board: &'a Board,
    pub bundle: &'a Bundle,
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
    let mut player = tokio::select! {
        // A machine may be too small for another deployment, which is not the app's fault.
        Ok(player) = sibling.start(&board.bundle) => player,
        () = none_left => return Ok(()),
    };
    let mut lane = Lane::new(board, Stage::Behavioral);
    while lane.next(&mut player).await? {}
    lane.check_exits(&player).await?;
    lane.leave(&player, "another deployment").await;
    Ok(())
}

impl<'a> Lane<'a> {
    pub fn new(board: &'a Board, stage: Stage) -> Self {
        Self {
            board,
            bundle: &board.bundle,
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
    pub async fn next(&mut self, player: &mut Player<'a>) -> Result<bool, Halt> {
        let Some(index) = (!self.is_over()).then(|| self.board.take()).flatten() else {
            return Ok(false);
        };
        self.play_planned(player, index).await?;
        self.haul(|haul| haul.open -= 1);
        Ok(true)
    }

    pub async fn play_planned(
        &mut self,
        player: &mut Player<'a>,
        index: usize,
    ) -> Result<(), Halt> {
        let sequences = &self.plan.sequences;
        self.stage = sequences[index].probe.stage();
        let first_stage = sequences.partition_point(|it| it.probe.stage() == Stage::Fast);
        let is_skipped = index + 1 == first_stage.min(2) && self.break_the_gate().await?;
        if !is_skipped && self.sequence(player, &sequences[index]).await? {
            self.haul(|haul| haul.played.insert(index));
        }
        Ok(())
    }

    /// Breaks the gate as the options ask. True if what comes next is to be skipped.
    pub async fn break_the_gate(&self) -> Result<bool, Halt> {
        let model = &self.bundle.model;
        match self.sabotage {
            None => Ok(false),
            Some(Sabotage::Skip) => Ok(true),
            // The model has no rule with this number.
            Some(Sabotage::OracleThrows) => Ok(model
                .visit(&model.start, |session| session.invariant(usize::MAX, &Default::default()))
                .map(|_| false)?),
            // A real bug's message may quote anything, so this one quotes the worst.
            Some(Sabotage::Crash) => panic!("a crash on purpose: {:?}", self.bundle.final_bank),
            Some(Sabotage::TimeOut) => std::future::pending().await,
        }
    }

    pub fn claim_for(&self, check: Check) -> &'a ClaimId {
        self.bundle.contract.claims.blamed_for(check)
    }

    /// The claims that cannot pass without `sequence`.
    pub fn claims_served(&self, sequence: &Sequence) -> Result<Vec<ClaimId>, Halt> {
        let model = &self.bundle.model;
        if let Some(check) = sequence.probe.check() {
            return Ok(vec![self.claim_for(check).clone()]);
        }
        let branches = plan::branches(self.bundle, sequence)?;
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
                haul.keep(Violation::new(self.bundle, finding, sequence, played, suspects.clone()));
            }
            haul.tally.add(sequence.probe, &played.notes);
            haul.tally
                .bent
                .extend(played.notes.known.iter().map(|it| self.bundle.known[*it].claim.clone()));
            haul.stranded |= self.stranded;
        });
    }

    pub fn note_the_time(&self, played: &Played, player: &Player<'_>) {
        if !played.notes.findings.is_empty() {
            let now = player.now().as_secs_f64();
            self.haul(|haul| _ = haul.totals.first_failure_seconds.get_or_insert(now));
        }
    }

    pub async fn check_exits(&mut self, player: &Player<'_>) -> Result<(), Halt> {
        if let Some(exits) = player.exits().await?.filter(|_| !self.stranded) {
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
    pub async fn leave(self, player: &Player<'_>, name: &str) {
        let logs = match self.findings {
            0 => String::new(),
            _ => format!("==> {name} <==\n{}", player.logs().await),
        };
        let mut others = lock(&self.board.others);
        others.0 += player.requests();
        others.1 += &logs;
    }
}
