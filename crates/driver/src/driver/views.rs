//! Reads what an app shows apart from HTTP: its database's views, and the calls that its stand-ins
//! have recorded.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use blindgate_base::failure::Halt;
use blindgate_base::source::BadInput;
use blindgate_contract::history::Tables;
use serde_json::Value;

use super::{Client, PAUSE, stand_ins_failed};
use crate::app::{DatabaseError, Look, Reader, SqlQuery};
use crate::timeout::within;

/// The reader of one deployment's views.
pub struct Views {
    invariants: Arc<[SqlQuery]>,
    /// The rows of the first look after the reset, with which an invariant may compare.
    start_rows: RefCell<Option<Vec<Value>>>,
}

impl Views {
    pub(super) fn new(invariants: Arc<[SqlQuery]>) -> Self {
        Self { invariants, start_rows: RefCell::default() }
    }

    /// Forgets what came before a reset.
    pub(super) async fn clear(&self, client: &Client<'_>) -> Result<(), Halt> {
        self.start_rows.take();
        match client.app.stand_ins() {
            Some(stand_ins) => stand_ins.clear().await.map_err(stand_ins_failed),
            None => Ok(()),
        }
    }

    /// The database's views and then the stand-ins' recordings. None if the contract has neither, or
    /// if not all of them can be had, as with `--url`.
    pub async fn read(&self, client: &Client<'_>) -> Result<Option<Tables>, Halt> {
        let (deployment, sent) = (&client.contract.deployment, client.timing.now());
        let recordings = match client.app.stand_ins() {
            Some(stand_ins) => stand_ins.recordings().await.map_err(stand_ins_failed)?,
            None if deployment.stand_ins.is_empty() => Vec::new(),
            None => return Ok(None),
        };
        if deployment.views().next().is_none() {
            let (rows, ended) = (recordings, client.timing.now());
            return Ok((!rows.is_empty()).then_some(Tables::Read {
                sent,
                ended,
                rows,
                breaches: Vec::new(),
            }));
        }
        let Some(reader) = client.app.reader() else { return Ok(None) };
        let mut tables = self.look(client, reader).await?;
        if let Tables::Read { rows, sent: began, .. } = &mut tables
            && !recordings.is_empty()
        {
            rows.extend(recordings);
            *began = sent;
        }
        Ok(Some(tables))
    }

    /// Reads the database, again for as long as the contract excuses its silence.
    async fn look(&self, client: &Client<'_>, reader: &dyn Reader) -> Result<Tables, Halt> {
        let start = self.start_rows.borrow().clone();
        loop {
            let sent = client.timing.now();
            match query(client, reader.look(&self.invariants, start.as_deref())).await {
                Ok(Look { rows, breaches }) => {
                    self.start_rows.borrow_mut().get_or_insert_with(|| rows.clone());
                    return Ok(Tables::Read { sent, ended: client.timing.now(), rows, breaches });
                }
                Err(DatabaseError::Silent(_)) if client.timing.windows().excuses(sent) => {
                    tokio::time::sleep(PAUSE).await;
                }
                Err(error @ (DatabaseError::Silent(_) | DatabaseError::Locked)) => {
                    return Ok(Tables::Silent(error.to_string()));
                }
                Err(DatabaseError::Unfit(what)) => return Ok(Tables::Unfit(what)),
                Err(DatabaseError::Invariant(index, what)) => {
                    let problem =
                        format!("the query at line {} fails: {what}", self.invariants[index].line);
                    let file = Path::new("hidden/invariants.sql");
                    return Err(BadInput::file(file, problem, "correct the query").into());
                }
            }
        }
    }
}

/// Waits for `work` on a database, within the contract's time for an answer.
pub(super) async fn query<T>(
    client: &Client<'_>,
    work: impl Future<Output = Result<T, DatabaseError>>,
) -> Result<T, DatabaseError> {
    let done = within(client.contract.deployment.seconds.answer, work).await;
    done.unwrap_or_else(|| {
        Err(DatabaseError::Silent("no answer from the database in time".to_owned()))
    })
}
