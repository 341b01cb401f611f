//! These tests run the relay against a real PostgreSQL, both in process and behind a control port.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use tokio::net::TcpListener;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::{Client, NoTls};

use super::*;
use crate::app::Relay as _;

const LONG: Duration = Duration::from_secs(60);
const NOBODY: u32 = 65534;

struct Postgres {
    server: Child,
    address: SocketAddr,
    _data: tempfile::TempDir,
}

fn postgres_program(name: &str) -> Command {
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let path = std::env::var_os("PATH").unwrap_or_default();
    let program: PathBuf = debian
        .map(|version| version.path().join("bin"))
        .chain(std::env::split_paths(&path))
        .map(|folder| folder.join(name))
        .find(|program| program.is_file())
        .expect("these tests need a PostgreSQL server: install the package `postgresql`");
    let mut command = Command::new(program);
    command.current_dir("/").stdout(Stdio::null()).stderr(Stdio::null());
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn listen() -> (std::net::TcpListener, SocketAddr) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

async fn connect(address: SocketAddr) -> Result<Client, tokio_postgres::Error> {
    let settings = format!("host=127.0.0.1 port={} user=test dbname=postgres", address.port());
    let (client, connection) = tokio_postgres::connect(&settings, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

impl Postgres {
    async fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777)).unwrap();
        let data: &Path = &folder.path().join("data");
        let mut initdb = postgres_program("initdb");
        initdb.args(["--no-sync", "--no-locale", "-A", "trust", "-U", "test"]).arg(data);
        assert!(initdb.status().unwrap().success(), "initdb failed");
        let address = listen().1;
        let mut server = postgres_program("postgres");
        server.args(["-F", "-k", "", "-h", "127.0.0.1", "-p", &address.port().to_string(), "-D"]);
        let mut this = Self { server: server.arg(data).spawn().unwrap(), address, _data: folder };
        while connect(address).await.is_err() {
            assert!(this.server.try_wait().unwrap().is_none(), "PostgreSQL did not start");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        this
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let pid = rustix::process::Pid::from_child(&self.server);
        let _ = rustix::process::kill_process(pid, rustix::process::Signal::INT);
        let _ = self.server.wait();
    }
}

fn await_port(address: SocketAddr) {
    let is_open = |_| {
        std::thread::sleep(Duration::from_millis(10));
        std::net::TcpStream::connect(address).is_ok()
    };
    assert!((0..3000).any(is_open), "the relay never opened its port");
}

fn in_process(database: SocketAddr) -> (Relay, SocketAddr) {
    let (listener, address) = listen();
    drop(listener);
    let relay = Relay::spawn(address, database).unwrap();
    await_port(address);
    (relay, address)
}

/// A relay behind a control port, as the sidecar has it, and a handle that presents `token`.
async fn behind_control_port(database: SocketAddr, token: &str) -> (Relay, SocketAddr) {
    let control = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relay = Relay::remote(control.local_addr().unwrap(), token.into());
    let (address, relay_state) = (listen().1, Arc::new(RelayState::default()));
    tokio::spawn(serve(address, Arc::clone(&relay_state), move || TcpStream::connect(database)));
    tokio::task::spawn_blocking(move || await_port(address)).await.unwrap();
    tokio::spawn(async move {
        loop {
            let (stream, relay_state) = (accept(&control).await, Arc::clone(&relay_state));
            tokio::spawn(async move { obey(stream, "secret", &relay_state).await });
        }
    });
    (relay, address)
}

/// Three trips that execute, and others that only prepare or ping.
async fn write(app: Client) -> Result<(), tokio_postgres::Error> {
    app.batch_execute("").await?;
    app.batch_execute("begin").await?;
    app.execute("insert into t values ($1)", &[&1]).await?;
    app.batch_execute("commit").await
}

async fn rows(client: &Client) -> i64 {
    client.query_one("select count(*) from t", &[]).await.unwrap().get(0)
}

#[tokio::test]
async fn every_trip_can_be_held_cut_and_released() {
    let postgres = Postgres::start().await;
    let direct = connect(postgres.address).await.unwrap();
    direct.batch_execute("create table t (n int)").await.unwrap();
    let relays =
        [in_process(postgres.address), behind_control_port(postgres.address, "secret").await];
    for (relay, address) in relays {
        for (trip, side, in_transaction, commands, lands) in [
            (1, Side::Request, false, "", 0),
            (1, Side::Reply, true, "BEGIN", 0),
            (2, Side::Request, true, "BEGIN", 0),
            (2, Side::Reply, true, "BEGIN INSERT", 0),
            (3, Side::Request, true, "BEGIN INSERT", 0),
            (3, Side::Reply, false, "BEGIN INSERT COMMIT", 1),
        ] {
            for cut in [true, false] {
                let before = rows(&direct).await;
                relay.arm(trip, side).await.unwrap();
                let writer = tokio::spawn(write(connect(address).await.unwrap()));
                let held = relay.held(LONG).await.unwrap().unwrap();
                assert_eq!(held.commands.join(" "), commands);
                assert_eq!(held.in_transaction, in_transaction);
                assert_eq!(relay.backends().await.unwrap().last(), Some(&held.backend_pid));
                if cut {
                    let other = connect(address).await.unwrap();
                    assert_eq!(rows(&other).await, before + lands, "others flow meanwhile");
                    assert!(relay.cut().await.unwrap());
                } else {
                    assert_eq!(relay.release().await.unwrap(), trip);
                }
                assert_eq!(writer.await.unwrap().is_err(), cut);
                assert_eq!(rows(&direct).await, before + if cut { lands } else { 1 });
            }
        }

        relay.arm(4, Side::Request).await.unwrap();
        tokio::select! {
            _ = relay.held(LONG) => panic!("there is no fourth trip"),
            written = write(connect(address).await.unwrap()) => written.unwrap(),
        }
        assert_eq!(relay.held(Duration::ZERO).await.unwrap(), None);
        assert_eq!(relay.release().await.unwrap(), 3);
        assert!(!relay.cut().await.unwrap());
    }
}

#[tokio::test]
async fn outages_cancels_and_large_or_abandoned_trips() {
    let postgres = Postgres::start().await;
    let (relay, address) = in_process(postgres.address);
    let app = connect(address).await.unwrap();
    assert_eq!(relay.outage(true).await.unwrap(), 1);
    assert!(app.batch_execute("select 1").await.is_err());
    assert!(connect(address).await.is_err());
    relay.outage(false).await.unwrap();

    let app = connect(address).await.unwrap();
    app.batch_execute("create table t (n int)").await.unwrap();
    let large = "x".repeat(20_000_000);
    for side in [Side::Request, Side::Reply] {
        relay.arm(1, side).await.unwrap();
        let (row, ()) =
            tokio::join!(async { app.query_one("select $1::text", &[&large]).await }, async {
                assert!(relay.held(LONG).await.unwrap().is_some());
                relay.release().await.unwrap();
            });
        assert!(row.unwrap().get::<_, &str>(0) == large);
    }

    let mut raw = TcpStream::connect(address).await.unwrap();
    raw.write_all(b"\0\0\0\x08\x04\xd2\x16\x2f").await.unwrap();
    assert_eq!(raw.read_u8().await.unwrap(), b'N');
    relay.arm(1, Side::Request).await.unwrap();
    raw.write_all(b"\0\0\0\x25\0\x03\0\0user\0test\0database\0postgres\0\0").await.unwrap();
    raw.write_all(b"Q\0\0\0\x1dinsert into t values (1)\0").await.unwrap();
    assert!(relay.held(LONG).await.unwrap().is_some());
    drop(raw);
    while relay.held(Duration::ZERO).await.unwrap().is_some() {
        tokio::task::yield_now().await;
    }
    relay.release().await.unwrap();
    assert_eq!(rows(&app).await, 0, "what an app left behind is never sent");

    let cancel = async {
        loop {
            app.cancel_token().cancel_query(NoTls).await.unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        slept = app.batch_execute("select pg_sleep(60)") => {
            assert_eq!(slept.unwrap_err().code().unwrap().code(), "57014");
        }
        () = cancel => {}
    }

    drop(postgres);
    assert!(app.batch_execute("select 1").await.is_err());
    assert!(connect(address).await.is_err());
}

#[tokio::test]
async fn the_control_port_wants_its_token() {
    for token in ["", "secre", "secreT"] {
        let (relay, _) = behind_control_port(listen().1, token).await;
        assert!(relay.outage(true).await.is_err());
    }
}
