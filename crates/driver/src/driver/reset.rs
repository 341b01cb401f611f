//! Starts the world over, in the way that the contract names.

use std::time::Duration;

use blindgate_base::failure::Halt;
use blindgate_contract::Reset;
use blindgate_contract::call::{Call, Caller};
use blindgate_contract::history::Exchange;
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;

use super::{App, Driver};

/// Where a reset leaves the sessions alone, a token is used for this long.
const SESSION: Duration = Duration::from_secs(60);

impl Driver<'_> {
    /// The request that resets the world, if it is done by one.
    pub fn reset_ask(&self) -> Option<Ask> {
        let Reset::Operation { id, caller, .. } = &self.contract.deployment.reset else {
            return None;
        };
        let who =
            caller.as_ref().map_or(Caller::Nobody, |caller| Caller::Named(caller.as_str().into()));
        // Whichever process takes the reset, the others must know of it.
        let process = self.requests() as usize % self.clients.len();
        Some(Ask { call: Call::new(&id.as_str().into(), who), process })
    }

    pub async fn reset(&mut self) -> Result<Option<Exchange>, Halt> {
        let deployment = &self.contract.deployment;
        self.let_show().await;
        let mut exchange = None;
        let mut tokens = None;
        if self.logged_in_at.get().is_none()
            && self.reset_ask().is_some_and(|ask| ask.call.who != Caller::Nobody)
        {
            self.log_in().await?;
        }
        match (&deployment.reset, self.reset_ask()) {
            (Reset::Operation { tokens: pointer, .. }, Some(ask)) => {
                // A reset is only ever sent when nothing is in flight, an unanswered reset included.
                while exchange.as_ref().is_none_or(|last: &Exchange| last.excused) {
                    self.settle().await;
                    exchange = Some(self.ask(&ask, &Ids::default()).await?);
                }
                let body = exchange.as_ref().and_then(|exchange| exchange.response()?.json());
                tokens =
                    body.zip(pointer.as_ref()).and_then(|(body, pointer)| body.pointer(pointer));
            }
            (Reset::Command { service, run }, _) => {
                self.settle().await;
                self.app.running()?.exec(service, run, deployment.seconds.start).await?;
            }
            (Reset::Relaunch(_), _) => self.relaunch().await?,
            _ => {}
        }
        self.identities.new_world(tokens);
        let keeps_sessions = matches!(deployment.reset, Reset::Namespace(_) | Reset::Never);
        if !keeps_sessions || self.logged_in_at.get().is_none_or(|at| self.now() > at + SESSION) {
            self.log_in().await?;
        }
        self.clear_recordings().await?;
        self.start_rows.take();
        self.all_landed();
        Ok(exchange)
    }

    async fn relaunch(&mut self) -> Result<(), Halt> {
        self.app.running()?;
        if let App::Launched(built, running) = &mut self.app {
            *running = built.start(&self.variables).await?;
        }
        self.clients = self.app.clients(&self.contract.deployment);
        *self.reader.get_mut() = None;
        if let Some(what) = self.await_health().await? {
            return Err(Halt::App { what, output: String::new() });
        }
        self.steady();
        Ok(())
    }
}
