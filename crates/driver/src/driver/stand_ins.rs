//! The stand-ins: what they have recorded, and a kill in the middle of a call to one.

use blindgate_base::failure::Halt;
use blindgate_contract::history::Exchange;
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::{Ask, FaultKind};
use serde_json::Value;

use super::{App, Driver, FaultResult};
use crate::relay::Side;
use crate::stand_in::StandInServers;

fn order<T>(done: std::io::Result<T>) -> Result<T, Halt> {
    done.map_err(|error| Halt::Machine(format!("the stand-ins failed: {error}")))
}

impl Driver<'_> {
    fn outside(&self) -> Option<&StandInServers> {
        match &self.app {
            App::Launched(_, running) => running.outside(),
            App::Remote(_) => None,
        }
    }

    /// None if the contract has stand-ins, and the app runs without ours.
    pub(super) async fn recordings(&self) -> Result<Option<Vec<Value>>, Halt> {
        match self.outside() {
            Some(outside) => order(outside.recordings().await).map(Some),
            None => Ok(self.contract.deployment.stand_ins.is_empty().then(Vec::new)),
        }
    }

    pub(super) async fn clear_recordings(&self) -> Result<(), Halt> {
        match self.outside() {
            Some(outside) => order(outside.clear().await),
            None => Ok(()),
        }
    }

    /// Sends `ask`, and does the harm while a stand-in holds the call that it leads to.
    pub(super) async fn fault_at_a_call(
        &self,
        ask: &Ask,
        side: Side,
        harm: &FaultKind,
        ids: &Ids,
    ) -> Result<(Option<Exchange>, FaultResult), Halt> {
        let outside =
            self.outside().ok_or_else(|| Halt::Machine("the deployment has no stand-in".into()))?;
        let deployment = &self.contract.deployment;
        let delay = deployment.delay(&ask.call.operation).map(|it| it + deployment.seconds.recover);
        order(outside.arm(side).await)?;
        let strike = async {
            let mut bite = FaultResult::Missed("the write led to no call to a stand-in".to_owned());
            if order(outside.held(deployment.seconds.answer + delay.unwrap_or_default()).await)? {
                bite = self.harm(harm, None).await?;
            }
            order(outside.cut().await).map(|()| bite)
        };
        let (exchange, mut bite) = tokio::try_join!(self.send(ask, ids, None), strike)?;
        self.expect_result(ask);
        if let FaultResult::Bit(receipt) = &mut bite {
            receipt.effect =
                format!("a stand-in held the call of {}; {}", ask.call.operation, receipt.effect);
        }
        Ok((Some(exchange), bite))
    }
}
