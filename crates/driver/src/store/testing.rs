//! Real database servers for tests, and a client that stands for the app.

use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use blindgate_contract::DatabaseKind;
use mysql_async::prelude::Queryable;

use super::{Access, Credentials, Store};
use crate::app::DatabaseError;

const NOBODY: u32 = 65534;

/// A server with an empty database called `app`. It is killed when it is dropped.
pub struct Server {
    pub kind: DatabaseKind,
    pub address: SocketAddr,
    process: Child,
    _data: tempfile::TempDir,
}

pub fn free_address() -> SocketAddr {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

fn program(name: &str) -> Command {
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let ours = blindgate_testkit::repository().join(".tools/mysql/bin");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders =
        debian.map(|it| it.path().join("bin")).chain([ours]).chain(std::env::split_paths(&path));
    let mut programs = folders.chain([PathBuf::from("/usr/sbin")]).map(|folder| folder.join(name));
    let found = programs
        .find(|it| it.is_file())
        .unwrap_or_else(|| panic!("{name} is missing: run scripts/setup"));
    let mut command = Command::new(found);
    command.current_dir("/").stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// PostgreSQL will not run as root.
fn unprivileged(name: &str) -> Command {
    let mut command = program(name);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

impl Server {
    /// `name` is postgresql, mariadb, mysql or redis.
    pub async fn start(name: &str) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
        let (data, port) =
            (folder.path().join("data").display().to_string(), address.port().to_string());
        let prepare =
            |command: &mut Command| assert!(command.status().unwrap().success(), "{command:?}");
        let files = [
            "--no-defaults".to_owned(),
            format!("--datadir={data}"),
            "--innodb-flush-method=nosync".to_owned(),
        ];
        let listen = [
            format!("--port={port}"),
            format!("--socket={data}/socket"),
            "--bind-address=127.0.0.1".into(),
            "--user=root".into(),
        ];
        let process = match name {
            "postgresql" => {
                prepare(unprivileged("initdb").args([
                    "--no-sync",
                    "--no-locale",
                    "-A",
                    "trust",
                    "-U",
                    "root",
                    &data,
                ]));
                unprivileged("postgres")
                    .args(["-F", "-k", "", "-h", "127.0.0.1", "-p", &port, "-D", &data])
                    .spawn()
            }
            "mariadb" => {
                prepare(
                    program("mariadb-install-db")
                        .args(&files)
                        .args(["--auth-root-authentication-method=normal", "--skip-test-db"]),
                );
                program("mariadbd")
                    .args(&files)
                    .args(listen)
                    .arg("--max-allowed-packet=64M")
                    .spawn()
            }
            "mysql" => {
                prepare(
                    program("mysqld").args(&files).args(["--initialize-insecure", "--user=root"]),
                );
                program("mysqld").args(&files).args(listen).arg("--mysqlx=OFF").spawn()
            }
            _ => program("redis-server")
                .args(["--bind", "127.0.0.1", "--port", &port, "--dir"])
                .arg(folder.path())
                .spawn(),
        };
        let mut this = Self {
            kind: name.to_owned().into(),
            address,
            process: process.unwrap(),
            _data: folder,
        };
        let mut first = loop {
            if let Ok(connection) = App::open(&this.kind, address, false).await {
                break connection;
            }
            assert!(this.process.try_wait().unwrap().is_none(), "{name} did not start");
            tokio::time::sleep(Duration::from_millis(20)).await;
        };
        if this.kind != DatabaseKind::Redis {
            first.run("CREATE DATABASE app").await.unwrap();
        }
        if name == "mysql" {
            // The client lacks this method. An unknown user would be offered it only by chance.
            first.run("CREATE USER nobody IDENTIFIED WITH sha256_password BY 'x'").await.unwrap();
        }
        this
    }

    /// A connection of the app's, at the server's own address or at a relay's.
    pub async fn connect(&self, address: SocketAddr) -> Result<App, DatabaseError> {
        App::open(&self.kind, address, true).await
    }

    /// The gate's way to all databases on it, which first tries a login that does not work.
    pub fn store(&self) -> Rc<dyn Store> {
        let user = if self.kind == DatabaseKind::Redis { "" } else { "root" };
        let logins = [("nobody", "wrong"), (user, "")]
            .map(|(user, it)| Credentials { user: user.into(), password: it.into() });
        super::of_server(&self.kind, self.address, Access { logins: logins.into(), name: None })
            .unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // PostgreSQL must give its shared memory back.
        let signal = if self.kind == DatabaseKind::PostgreSql {
            rustix::process::Signal::QUIT
        } else {
            rustix::process::Signal::KILL
        };
        _ = rustix::process::kill_process(rustix::process::Pid::from_child(&self.process), signal);
        _ = self.process.wait();
    }
}

/// One connection of an app.
pub enum App {
    PostgreSql(tokio_postgres::Client),
    MySql(mysql_async::Conn),
    Redis(redis::aio::MultiplexedConnection),
}

impl App {
    async fn open(
        kind: &DatabaseKind,
        address: SocketAddr,
        has_database: bool,
    ) -> Result<Self, DatabaseError> {
        let database = has_database.then_some("app");
        Ok(match kind {
            DatabaseKind::PostgreSql => {
                let settings = format!(
                    "host=127.0.0.1 port={} user=root dbname={}",
                    address.port(),
                    database.unwrap_or("postgres")
                );
                let (client, connection) =
                    tokio_postgres::connect(&settings, tokio_postgres::NoTls).await?;
                tokio::spawn(connection);
                Self::PostgreSql(client)
            }
            DatabaseKind::MySql => {
                let options = mysql_async::OptsBuilder::default()
                    .ip_or_hostname("127.0.0.1")
                    .tcp_port(address.port());
                // With these two given, the client asks nothing when it connects.
                let options = options
                    .prefer_socket(false)
                    .max_allowed_packet(Some(64 << 20))
                    .wait_timeout(Some(600));
                Self::MySql(
                    mysql_async::Conn::new(options.user(Some("root")).db_name(database)).await?,
                )
            }
            _ => {
                let config = redis::AsyncConnectionConfig::new().set_response_timeout(None);
                Self::Redis(
                    redis::Client::open(format!("redis://{address}"))?
                        .get_multiplexed_async_connection_with_config(&config)
                        .await?,
                )
            }
        })
    }

    /// Sends SQL, or one command of Redis. Returns all values of the answer, with spaces between them.
    pub async fn run(&mut self, text: &str) -> Result<String, DatabaseError> {
        let values: Vec<String> = match self {
            Self::PostgreSql(client) => {
                let rows = client.simple_query(text).await?.into_iter().filter_map(|it| match it {
                    tokio_postgres::SimpleQueryMessage::Row(row) => Some(row),
                    _ => None,
                });
                rows.flat_map(|row| {
                    (0..row.len()).map(move |at| row.get(at).unwrap_or("NULL").to_owned())
                })
                .collect()
            }
            Self::MySql(connection) => {
                let rows: Vec<mysql_async::Row> = connection.query(text).await?;
                rows.into_iter()
                    .flat_map(mysql_async::Row::unwrap)
                    .map(|it| it.as_sql(true).trim_matches('\'').to_owned())
                    .collect()
            }
            Self::Redis(connection) => {
                let mut command = redis::Cmd::new();
                text.split(' ').for_each(|word| _ = command.arg(word));
                match command.query_async(connection).await? {
                    redis::Value::Int(number) => vec![number.to_string()],
                    other => redis::from_redis_value(other).unwrap_or_default(),
                }
            }
        };
        Ok(values.join(" "))
    }
}
