//! Redis as a [`Store`].
//!
//! A snapshot has every key of every numbered database, with the time that it had left to live. One
//! transaction empties the server and puts them back.

use std::net::SocketAddr;
use std::rc::Rc;

use async_trait::async_trait;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, ErrorKind, Pipeline, RedisError, cmd};

use super::{Access, Credentials, Idle, Room, SESSION_NAME, Store, no_connection, says};
use crate::app::{DatabaseError, Session, Sessions, Snapshot};

impl From<RedisError> for DatabaseError {
    fn from(error: RedisError) -> Self {
        match error.kind() {
            ErrorKind::Io => no_connection(),
            _ if matches!(error.code(), Some("LOADING" | "BUSY")) => no_connection(),
            _ => Self::Unfit(says(&error.to_string())),
        }
    }
}

/// A Redis server.
pub struct Server {
    address: SocketAddr,
    access: Access,
    idle: Idle<MultiplexedConnection>,
}

/// The transaction that restores a snapshot.
struct Transaction(Rc<Server>, Pipeline);

impl Server {
    pub fn new(address: SocketAddr, access: Access) -> Self {
        Self { address, access, idle: Idle::default() }
    }

    async fn connect(&self) -> Result<MultiplexedConnection, DatabaseError> {
        let connect = async |Credentials { user, password }: &Credentials| {
            let [user, password] =
                [user, password].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
            let client =
                redis::Client::open(format!("redis://{user}:{password}@{}", self.address))?;
            // The caller has a time limit of its own.
            let config = AsyncConnectionConfig::new()
                .set_response_timeout(None)
                .set_connection_timeout(None);
            let mut connection =
                client.get_multiplexed_async_connection_with_config(&config).await?;
            cmd("CLIENT").arg("SETNAME").arg(SESSION_NAME).exec_async(&mut connection).await?;
            Ok(connection)
        };
        self.access.connect(connect).await
    }

    /// The port and the address from which each client but the gate is connected.
    async fn clients(&self) -> Result<Vec<(i32, String)>, DatabaseError> {
        let list =
            async |it: &mut _| Ok(cmd("CLIENT").arg("LIST").query_async::<String>(it).await?);
        let client = |line: &str| {
            let field = |name| line.split(' ').find_map(|it| it.strip_prefix(name));
            let address = field("addr=").filter(|_| field("name=") != Some(SESSION_NAME))?;
            Some((address.rsplit_once(':')?.1.parse().ok()?, address.to_owned()))
        };
        Ok(self.idle.with(self.connect(), list).await?.lines().filter_map(client).collect())
    }
}

async fn transaction(connection: &mut MultiplexedConnection) -> Result<Pipeline, DatabaseError> {
    let (mut restore, mut room) = (redis::pipe(), Room::new());
    // Unlike FLUSHDB, this also empties the file from which a restarted server would load old keys.
    restore.atomic().cmd("FLUSHALL");
    let keyspace: String = cmd("INFO").arg("keyspace").query_async(connection).await?;
    let numbers = keyspace.lines().filter_map(|it| Some(it.strip_prefix("db")?.split_once(':')?.0));
    for number in numbers {
        cmd("SELECT").arg(number).exec_async(connection).await?;
        restore.cmd("SELECT").arg(number);
        let keys: Vec<Vec<u8>> = cmd("KEYS").arg("*").query_async(connection).await?;
        for keys in keys.chunks(256) {
            let mut read = redis::pipe();
            keys.iter().for_each(|key| _ = read.cmd("DUMP").arg(key).cmd("PTTL").arg(key));
            let values: Vec<(Option<Vec<u8>>, i64)> = read.atomic().query_async(connection).await?;
            for (key, (value, milliseconds)) in keys.iter().zip(values) {
                // The key has expired since it was listed, or is about to.
                let Some(value) = value.filter(|_| milliseconds != 0) else { continue };
                room.spend(key.len() + value.len())?;
                restore.cmd("RESTORE").arg(key).arg(milliseconds.max(0)).arg(value);
            }
        }
    }
    Ok(restore)
}

#[async_trait(?Send)]
impl Store for Server {
    async fn take_snapshot(self: Rc<Self>) -> Result<Box<dyn Snapshot>, DatabaseError> {
        let restore = self.idle.with(self.connect(), transaction).await?;
        Ok(Box::new(Transaction(self, restore)))
    }

    fn sessions(&self) -> Option<&dyn Sessions> {
        Some(self)
    }
}

#[async_trait(?Send)]
impl Snapshot for Transaction {
    async fn restore(&self) -> Result<(), DatabaseError> {
        self.0.idle.with(self.0.connect(), async |it| Ok(self.1.exec_async(it).await?)).await
    }
}

#[async_trait(?Send)]
impl Sessions for Server {
    async fn list(&self) -> Result<Vec<Session>, DatabaseError> {
        let clients = self.clients().await?.into_iter();
        Ok(clients.map(|(id, _)| Session { id, can_be_ended: true }).collect())
    }

    async fn end(&self, id: i32) -> Result<bool, DatabaseError> {
        let Some((_, address)) = self.clients().await?.into_iter().find(|it| it.0 == id) else {
            return Ok(false);
        };
        let mut kill = cmd("CLIENT");
        kill.arg("KILL").arg("ADDR").arg(address);
        self.idle.with(self.connect(), async |it| Ok(kill.query_async::<u64>(it).await? > 0)).await
    }
}
