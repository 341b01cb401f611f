//! Plays the defects that the gate itself plants between it and a correct app.

use std::sync::Arc;

use blindgate_base::failure::Halt;
use blindgate_contract::evidence::Method;
use blindgate_contract::progress::Progress;
use blindgate_contract::{ClaimId, Variables};
use blindgate_driver::TrafficDefect;
use itertools::Itertools;

use super::{BANKS, Qualifier, Row, failures};
use crate::candidate::Candidate;
use crate::pool::Pool;
use crate::reference::ReferenceCopy;

impl Qualifier<'_> {
    /// Each defect of the traffic that a claim should notice, with those claims.
    pub(super) fn traffic_defects(&self) -> impl Iterator<Item = (TrafficDefect, Vec<ClaimId>)> {
        let claims = |it: &TrafficDefect| {
            let claims =
                it.checks().iter().filter_map(|it| self.verifier.contract.claims.served_by(*it));
            (*it, claims.unique().cloned().collect_vec())
        };
        let is_due = self.verifier.defects.qualification == Method::Traffic
            && self.verifier.contract.has_service();
        TrafficDefect::ALL.iter().map(claims).filter(move |it| is_due && !it.1.is_empty())
    }

    /// An API may give such a defect no occasion to show, so one may be missed. Each claim must catch some.
    pub(super) async fn plant_in_traffic(
        &self,
        copy: &Arc<ReferenceCopy>,
        app: &Candidate,
    ) -> Result<Vec<Row>, Halt> {
        // A run ends at the first claim that fails, so each claim gets its own.
        let all = self
            .traffic_defects()
            .flat_map(|(defect, claims)| claims.into_iter().map(move |it| (defect, vec![it])));
        let (all, mut pool) =
            (all.collect_vec(), Pool::new(self.settings.host, self.settings.jobs));
        (self.settings.progress)(Progress::Begin("defects", Some(all.len())));
        for (defect, claims) in &all {
            let planted = (&Variables::new(), Some(*defect), Some(claims.as_slice()));
            self.with_each_bank(&mut pool, (copy, app), planted, failures).await?;
            (self.settings.progress)(Progress::Advance);
        }
        let mut failed = pool.finish().await?.into_iter();
        let row = |(defect, names): (TrafficDefect, _)| Row {
            id: defect.to_string(),
            names,
            failed: BANKS.map(str::to_owned).into_iter().zip(&mut failed).collect(),
        };
        Ok(all.into_iter().map(row).collect())
    }
}
