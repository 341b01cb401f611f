//! Looks into the app's database: at its views, and at who is connected.

use std::net::SocketAddr;
use std::path::Path;

use blindgate_base::failure::Halt;
use blindgate_base::source::BadInput;
use blindgate_contract::history::Tables;

use super::{App, Driver, PAUSE, blame};
use crate::live::sql::{Reader, Trouble};
use crate::live::within;

impl<'a> Driver<'a> {
    fn database_address(&self) -> Option<SocketAddr> {
        let database = self
            .contract
            .deployment
            .database
            .as_ref()
            .filter(|database| database.reader.is_some())?;
        match &self.app {
            App::Launched(_, running) => running.address(&database.service),
            App::Remote(remote) => remote.database,
        }
    }

    pub fn can_query(&self) -> bool {
        self.database_address().is_some()
    }

    /// Does `work` as the contract's reader. After any trouble the next use connects anew.
    pub(super) async fn query<T>(
        &self,
        work: impl AsyncFnOnce(&mut Reader<'a>) -> Result<T, Trouble>,
    ) -> Result<Result<T, Trouble>, Halt> {
        let (Some(address), Some(database)) =
            (self.database_address(), &self.contract.deployment.database)
        else {
            return Ok(Err(Trouble::Unfit(
                "the contract names no reader of the database".to_owned(),
            )));
        };
        let mut slot = self.reader.lock().await;
        let attempt = async {
            let mut reader = match slot.take() {
                Some(reader) => reader,
                None => {
                    Reader::connect(address, database, self.invariants.clone(), &self.variables)
                        .await?
                }
            };
            let done = work(&mut reader).await?;
            *slot = Some(reader);
            Ok(done)
        };
        let hung = Trouble::Silent("no answer from the database in time".to_owned());
        within(self.contract.deployment.seconds.answer, attempt)
            .await
            .or_else(|late| blame(late, Err(hung)))
    }

    /// The database's views and the stand-ins' recordings, if there are any and all can be had.
    pub async fn tables(&self) -> Result<Option<Tables>, Halt> {
        let sent = self.now();
        let Some(recordings) = self.recordings().await? else { return Ok(None) };
        if self.contract.deployment.views().next().is_none() {
            let (ended, breaches) = (self.now(), Vec::new());
            return Ok((!recordings.is_empty()).then_some(Tables::Read {
                sent,
                ended,
                rows: recordings,
                breaches,
            }));
        }
        let mut tables = self.look().await?;
        if let Some(Tables::Read { rows, sent: began, .. }) =
            tables.as_mut().filter(|_| !recordings.is_empty())
        {
            rows.extend(recordings);
            *began = sent;
        }
        Ok(tables)
    }

    /// The views and the SQL invariants. The first look after a reset is the snapshot for the rest.
    async fn look(&self) -> Result<Option<Tables>, Halt> {
        if !self.can_query() {
            return Ok(None);
        }
        let start = self.start_rows.borrow().clone();
        loop {
            let sent = self.now();
            return Ok(Some(
                match self.query(async |reader| reader.look(start.as_deref()).await).await? {
                    Ok(look) => {
                        self.start_rows.borrow_mut().get_or_insert_with(|| look.rows.clone());
                        Tables::Read {
                            sent,
                            ended: self.now(),
                            rows: look.rows,
                            breaches: look.breaches,
                        }
                    }
                    Err(Trouble::Silent(_)) if sent <= self.shaky_until.get() => {
                        tokio::time::sleep(PAUSE).await;
                        continue;
                    }
                    Err(Trouble::Silent(what)) => Tables::Silent(what),
                    Err(Trouble::Unfit(what)) => Tables::Unfit(what),
                    Err(Trouble::Invariant(index, what)) => {
                        let problem = format!(
                            "the query at line {} fails: {what}",
                            self.invariants[index].line
                        );
                        return Err(BadInput::file(
                            Path::new("hidden/invariants.sql"),
                            problem,
                            "correct the query",
                        )
                        .into());
                    }
                },
            ));
        }
    }

    /// Why faults cannot reach this app, if its sessions show a reason.
    pub async fn traps(&self) -> Result<Vec<String>, Halt> {
        let Ok(before) = self.query(async |reader| reader.sessions().await).await? else {
            return Ok(Vec::new());
        };
        // A health check's session comes and goes. One of the app's pool stays.
        tokio::time::sleep(10 * PAUSE).await;
        let after = self.query(async |reader| reader.sessions().await).await?.unwrap_or_default();
        let relayed = super::fault::order(self.relay()?.backends().await)?;
        let lasting: Vec<_> =
            after.iter().filter(|session| before.iter().any(|b| b.pid == session.pid)).collect();
        let mut traps = Vec::new();
        if let Some(session) = lasting.iter().find(|session| session.superuser) {
            let role = blindgate_base::text::clip(&session.role, 40);
            traps.push(format!("the app connects as the superuser `{role}`, whose sessions the gate cannot terminate"));
        }
        if lasting.iter().any(|session| !relayed.contains(&session.pid)) {
            traps.push(super::fault::AROUND.to_owned());
        }
        Ok(traps)
    }
}
