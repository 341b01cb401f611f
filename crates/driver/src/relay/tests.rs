//! These tests run the relay against real servers, both in process and behind a control port.

use mysql_async::prelude::Queryable;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_postgres::NoTls;

use super::*;
use crate::app::{DatabaseError, Relay as _};
use crate::store::testing::{App, Server, free_address};

const LONG: Duration = Duration::from_secs(60);

fn await_port(address: SocketAddr) {
    let is_open = |_| {
        std::thread::sleep(Duration::from_millis(10));
        std::net::TcpStream::connect(address).is_ok()
    };
    assert!((0..3000).any(is_open), "the relay never opened its port");
}

fn relayed(kind: &DatabaseKind) -> Relayed {
    Relayed { service: kind.to_string(), kind: kind.clone() }
}

fn in_process<const N: usize>(servers: [&Server; N]) -> (Relay, [SocketAddr; N]) {
    let all = servers.map(|it| (relayed(&it.kind), free_address(), it.address));
    let relay = Relay::spawn(all.to_vec()).unwrap();
    (relay, all.map(|(_, address, _)| (await_port(address), address).1))
}

/// A relay behind a control port, as the sidecar has it, and a handle that presents `token`.
async fn behind_control_port(server: Option<&Server>, token: &str) -> (Relay, [SocketAddr; 1]) {
    let control = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relay = Relay::remote(control.local_addr().unwrap(), token.into());
    let (address, relay_state) = (free_address(), Arc::new(RelayState::default()));
    if let Some(&Server { address: database, ref kind, .. }) = server {
        tokio::spawn(serve(address, relayed(kind), relay_state.clone(), move || {
            TcpStream::connect(database)
        }));
        tokio::task::spawn_blocking(move || await_port(address)).await.unwrap();
    }
    tokio::spawn(async move {
        loop {
            let (stream, relay_state) = (accept(&control).await, Arc::clone(&relay_state));
            tokio::spawn(async move { obey(stream, "secret", &relay_state).await });
        }
    });
    (relay, [address])
}

/// Three trips that execute, and others that only prepare or ping.
async fn write(app: App) -> Result<(), DatabaseError> {
    match app {
        App::PostgreSql(app) => {
            app.batch_execute("").await?;
            app.batch_execute("begin").await?;
            app.execute("insert into t values ($1)", &[&1]).await?;
            Ok(app.batch_execute("commit").await?)
        }
        App::MySql(mut app) => {
            app.ping().await?;
            app.prep("select n, ? from t where n > ?").await?;
            app.query_drop("select * from t; begin; select 1 union select 2").await?;
            app.exec_drop("insert into t values (?)", (1,)).await?;
            Ok(app.query_drop("commit").await?)
        }
        mut app => {
            _ = app.run("CLIENT NONSENSE").await;
            for command in ["PING", "BLPOP none 0.01", "MULTI", "RPUSH t 1", "EXEC"] {
                app.run(command).await?;
            }
            Ok(())
        }
    }
}

async fn rows(app: &mut App) -> i64 {
    let query = if matches!(app, App::Redis(_)) { "LLEN t" } else { "select count(*) from t" };
    app.run(query).await.unwrap().parse().unwrap()
}

async fn every_trip_can_be_held_cut_and_released(name: &str) -> Server {
    let server = Server::start(name).await;
    let mut direct = server.connect(server.address).await.unwrap();
    if name != "redis" {
        direct.run("create table t (n int)").await.unwrap();
    }
    let store = server.store();
    for (relay, [address]) in
        [in_process([&server]), behind_control_port(Some(&server), "secret").await]
    {
        for (trip, side, in_transaction, lands) in [
            (1, Side::Request, false, 0),
            (1, Side::Reply, true, 0),
            (2, Side::Request, true, 0),
            (2, Side::Reply, true, 0),
            (3, Side::Request, true, 0),
            (3, Side::Reply, false, 1),
        ] {
            for cut in [true, false] {
                let before = rows(&mut direct).await;
                relay.arm(trip, side).await.unwrap();
                let writer = tokio::spawn(write(server.connect(address).await.unwrap()));
                let held = relay.held(LONG).await.unwrap().unwrap();
                assert_eq!(held.in_transaction, in_transaction, "{trip} {side:?}");
                assert_eq!(
                    relay.sessions(&held.service).await.unwrap().last(),
                    Some(&held.session)
                );
                let listed = store.sessions().unwrap().list().await.unwrap();
                assert!(
                    listed.iter().any(|it| it.id == held.session),
                    "the server knows it by that id"
                );
                if cut {
                    let mut other = server.connect(address).await.unwrap();
                    assert_eq!(rows(&mut other).await, before + lands, "others flow meanwhile");
                    assert!(relay.cut().await.unwrap());
                } else {
                    assert_eq!(relay.release().await.unwrap(), trip);
                }
                assert_eq!(writer.await.unwrap().is_err(), cut);
                assert_eq!(rows(&mut direct).await, before + if cut { lands } else { 1 });
            }
        }

        relay.arm(4, Side::Request).await.unwrap();
        tokio::select! {
            _ = relay.held(LONG) => panic!("there is no fourth trip"),
            written = write(server.connect(address).await.unwrap()) => written.unwrap(),
        }
        assert_eq!(relay.held(Duration::ZERO).await.unwrap(), None);
        assert_eq!(relay.release().await.unwrap(), 3);
        assert!(!relay.cut().await.unwrap());
    }
    server
}

#[tokio::test]
async fn postgresql_has_its_trips_held() {
    every_trip_can_be_held_cut_and_released("postgresql").await;
}

#[tokio::test]
async fn mysql_has_its_trips_held_and_offers_no_tls() {
    let server = every_trip_can_be_held_cut_and_released("mysql").await;
    let (_relay, [address]) = in_process([&server]);
    let offers_tls = async |address| {
        let mut greeting = [0; 64];
        TcpStream::connect(address).await.unwrap().read_exact(&mut greeting).await.unwrap();
        let version = greeting[5..].iter().position(|it| *it == 0).unwrap();
        greeting[version + 20] & 8 != 0
    };
    assert!(offers_tls(server.address).await && !offers_tls(address).await);
}

#[tokio::test]
async fn mariadb_has_its_trips_held_also_those_of_several_packets() {
    let server = every_trip_can_be_held_cut_and_released("mariadb").await;
    let (relay, [address]) = in_process([&server]);
    let mut app = server.connect(address).await.unwrap();
    let large = format!("select '{}'", "x".repeat(17_000_000));
    relay.arm(4, Side::Reply).await.unwrap();
    assert_eq!(app.run(&large).await.unwrap().len(), 17_000_000);
    assert!(app.run("select nonsense").await.is_err() && app.run("do 1").await.is_ok());
    assert_eq!(relay.release().await.unwrap(), 3);
}

#[tokio::test]
async fn redis_has_its_trips_held_and_counted_with_those_of_another_database() {
    let (redis, postgresql) =
        (every_trip_can_be_held_cut_and_released("redis").await, Server::start("postgresql").await);
    let (relay, [to_redis, to_postgresql]) = in_process([&redis, &postgresql]);
    let (mut cache, mut data) =
        (redis.connect(to_redis).await.unwrap(), postgresql.connect(to_postgresql).await.unwrap());
    relay.arm(2, Side::Request).await.unwrap();
    data.run("select 1").await.unwrap();
    let (answer, ()) = tokio::join!(cache.run("DEL t"), async {
        assert_eq!(relay.held(LONG).await.unwrap().unwrap().service, "redis");
        assert!(relay.outage(true).await.unwrap() >= 2);
    });
    assert!(answer.is_err() && data.run("select 1").await.is_err());
}

#[tokio::test]
async fn outages_cancels_and_large_or_abandoned_trips() {
    let postgres = Server::start("postgresql").await;
    let (relay, [address]) = in_process([&postgres]);
    let connect = async |address| {
        let settings =
            format!("host=127.0.0.1 port={} user=root dbname=postgres", SocketAddr::port(&address));
        let (client, connection) = tokio_postgres::connect(&settings, NoTls).await?;
        tokio::spawn(connection);
        Ok::<_, tokio_postgres::Error>(client)
    };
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
    raw.write_all(b"\0\0\0\x25\0\x03\0\0user\0root\0database\0postgres\0\0").await.unwrap();
    raw.write_all(b"Q\0\0\0\x1dinsert into t values (1)\0").await.unwrap();
    assert!(relay.held(LONG).await.unwrap().is_some());
    drop(raw);
    while relay.held(Duration::ZERO).await.unwrap().is_some() {
        tokio::task::yield_now().await;
    }
    relay.release().await.unwrap();
    assert_eq!(
        app.query("select * from t", &[]).await.unwrap().len(),
        0,
        "what an app left behind is never sent"
    );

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
        let (relay, _) = behind_control_port(None, token).await;
        assert!(relay.outage(true).await.is_err());
    }
}
