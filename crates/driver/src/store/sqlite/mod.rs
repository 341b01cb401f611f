//! SQLite as a [`Store`].
//!
//! SQLite has no server. To change its file while the app has it open takes SQLite's own locks, on the
//! app's own file system. So a launcher starts a [`helper`] process there, which takes its orders on
//! standard input. The helper keeps nothing, for it dies whenever its container is killed.

pub mod helper;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::rc::Rc;

use async_trait::async_trait;
use blindgate_base::text::clip;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::{Idle, Room, Store};
use crate::app::{DatabaseError, Sessions, Snapshot};
use helper::{Answer, Order};

const MAX_LINE: u64 = 4096;

/// The way to the files of one service.
pub struct Helper {
    command: Box<dyn Fn() -> Command>,
    idle: Idle<(ChildStdin, BufReader<ChildStdout>, Child)>,
}

/// An SQLite database.
pub struct File {
    pub helper: Helper,
    pub path: PathBuf,
}

/// The pages of a database.
struct Pages(Rc<File>, Vec<u8>);

fn lost(error: impl std::fmt::Display) -> DatabaseError {
    DatabaseError::Silent(format!("the helper that reaches the SQLite file does not run: {error}"))
}

impl Helper {
    /// `command` runs [`helper::main`] beside the service.
    pub fn new(command: impl Fn() -> Command + 'static) -> Self {
        Self { command: Box::new(command), idle: Idle::default() }
    }

    /// The SQLite files below these folders.
    pub async fn find(&self, folders: Vec<PathBuf>) -> Result<Vec<PathBuf>, DatabaseError> {
        serde_json::from_slice(&self.order(&Order::Find(folders), &[]).await?).map_err(lost)
    }

    async fn order(&self, order: &Order, bytes: &[u8]) -> Result<Vec<u8>, DatabaseError> {
        let start = async {
            let mut command = tokio::process::Command::from((self.command)());
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            let mut child = command.process_group(0).kill_on_drop(true).spawn().map_err(lost)?;
            let pipes = child.stdin.take().zip(child.stdout.take());
            let (input, output) = pipes.ok_or_else(|| lost("it has no pipes"))?;
            Ok((input, BufReader::new(output), child))
        };
        let talk = async |(input, output, _): &mut (ChildStdin, BufReader<ChildStdout>, Child)| {
            let mut line = serde_json::to_vec(order).map_err(lost)?;
            line.push(b'\n');
            input.write_all(&line).await.map_err(lost)?;
            input.write_all(bytes).await.map_err(lost)?;
            line.clear();
            output.take(MAX_LINE).read_until(b'\n', &mut line).await.map_err(lost)?;
            let length =
                match serde_json::from_slice::<Answer>(&line).map_err(|_| lost("it has ended"))? {
                    Ok(length) => length,
                    Err(DatabaseError::Locked) => return Err(DatabaseError::Locked),
                    Err(other) => return Err(DatabaseError::Unfit(clip(&other.to_string(), 300))),
                };
            Room::new().spend(length)?;
            let mut answer = vec![0; length];
            output.read_exact(&mut answer).await.map_err(lost)?;
            Ok(answer)
        };
        self.idle.with(start, talk).await
    }
}

#[async_trait(?Send)]
impl Store for File {
    async fn take_snapshot(self: Rc<Self>) -> Result<Box<dyn Snapshot>, DatabaseError> {
        let pages = self.helper.order(&Order::Read(self.path.clone()), &[]).await?;
        Ok(Box::new(Pages(self, pages)))
    }

    fn sessions(&self) -> Option<&dyn Sessions> {
        None
    }
}

#[async_trait(?Send)]
impl Snapshot for Pages {
    async fn restore(&self) -> Result<(), DatabaseError> {
        let Self(file, pages) = self;
        file.helper.order(&Order::Write(file.path.clone(), pages.len()), pages).await.map(drop)
    }
}
