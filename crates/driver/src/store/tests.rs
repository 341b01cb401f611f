//! These tests take and restore snapshots on real servers, while the app stays connected.

use super::sqlite::helper;
use super::testing::{App, Server};
use crate::app::DatabaseError;

/// Seeds a server, and then twice changes its data and restores it. `look` must give the same after each
/// restore as after the seeding, and `change` the same each time, as it does only if counters go back.
async fn restores(name: &str, seed: &[&str], change: &[&str], look: &[&str]) -> (Server, App) {
    let server = Server::start(name).await;
    let mut app = server.connect(server.address).await.unwrap();
    let mut run = async |statements: &[&str]| {
        let mut answers = Vec::new();
        for statement in statements {
            answers.push(
                app.run(statement).await.unwrap_or_else(|error| panic!("{statement}: {error}")),
            );
        }
        answers
    };
    run(seed).await;
    let (seeded, snapshot) = (run(look).await, server.store().take_snapshot().await.unwrap());
    let mut changes = Vec::new();
    for _ in 0..2 {
        run(change).await;
        assert_ne!(*changes.push_mut(run(look).await), seeded);
        snapshot.restore().await.unwrap();
        assert_eq!(run(look).await, seeded);
    }
    assert_eq!(changes[0], changes[1]);

    let store = server.store();
    let sessions = store.sessions().unwrap();
    drop(snapshot);
    let mut other = server.connect(server.address).await.unwrap();
    other.run(look[0]).await.unwrap();
    for session in sessions.list().await.unwrap() {
        assert!(session.can_be_ended);
        sessions.end(session.id).await.unwrap();
    }
    while !sessions.list().await.unwrap().is_empty() {}
    assert!(other.run(look[0]).await.is_err() && !sessions.end(1).await.unwrap_or(false));
    let app = server.connect(server.address).await.unwrap();
    (server, app)
}

async fn an_open_transaction_is_told_apart((server, mut app): (Server, App)) {
    let snapshot = server.store().take_snapshot().await.unwrap();
    app.run("BEGIN").await.unwrap();
    app.run("UPDATE odd SET parent = NULL").await.unwrap();
    assert!(matches!(snapshot.restore().await, Err(DatabaseError::Locked)));
    app.run("COMMIT").await.unwrap();
    snapshot.restore().await.unwrap();
    assert_eq!(app.run("SELECT count(parent) FROM odd").await.unwrap(), "2");
}

#[tokio::test]
async fn postgresql_gets_its_rows_and_sequences_back_past_its_triggers() {
    let seed = [
        r#"CREATE TABLE odd (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, parent int REFERENCES odd,
            "Words" text[], twice int GENERATED ALWAYS AS (2 * id) STORED);
        INSERT INTO odd (parent, "Words") VALUES (2, ARRAY['it''s', 'a \ "b"']), (1, NULL);
        CREATE TABLE log (n serial);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log DEFAULT VALUES; RETURN NULL; END';
        CREATE TRIGGER note AFTER DELETE OR INSERT ON odd FOR EACH ROW EXECUTE FUNCTION note()"#,
    ];
    let change = [r#"UPDATE odd SET "Words" = NULL"#, "INSERT INTO odd DEFAULT VALUES"];
    let look = ["SELECT * FROM odd ORDER BY id", "SELECT * FROM log"];
    an_open_transaction_is_told_apart(restores("postgresql", &seed, &change, &look).await).await;
}

async fn mysql_or_mariadb(name: &str) -> (Server, App) {
    let seed = [
        "SET foreign_key_checks = 0, sql_mode = 'NO_AUTO_VALUE_ON_ZERO', NAMES utf8mb4",
        "CREATE TABLE odd (id int AUTO_INCREMENT PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES odd (id), \
         `a``b` text CHARACTER SET utf8mb4, bytes blob, ratio float, bits bit(9), doc json, at timestamp(6) NULL, \
         old text CHARACTER SET latin1, twice int AS (2 * parent) STORED)",
        r#"INSERT INTO odd (id, parent, `a``b`, bytes, ratio, bits, doc, at, old) VALUES
           (0, 2, 'it''s \\ 🙂', 0xff00c3, 1.2345678, b'100000001', '{"a": ["é"]}', '2030-01-02 03:04:05.678', 'é'),
           (2, 0, NULL, 'é', NULL, NULL, NULL, NULL, NULL)"#,
        "CREATE TABLE log (n int AUTO_INCREMENT PRIMARY KEY)",
        "CREATE VIEW ids AS SELECT id FROM odd",
        "CREATE TRIGGER note AFTER INSERT ON odd FOR EACH ROW BEGIN INSERT INTO log () VALUES (); INSERT INTO log () VALUES (); END",
        "CREATE DATABASE other",
        "CREATE TABLE other.big (id int AUTO_INCREMENT PRIMARY KEY, filler longtext)",
        "INSERT INTO other.big (filler) VALUES (repeat('a', 700000)), (repeat('b', 700000)), (repeat('c', 700000))",
    ];
    let change =
        ["UPDATE odd SET bytes = NULL", "INSERT INTO odd () VALUES ()", "DELETE FROM other.big"];
    let look = [
        "SELECT *, ratio * 1e6, hex(bytes), hex(old) FROM odd",
        "SELECT * FROM log",
        "SELECT id, md5(filler) FROM other.big",
    ];
    restores(name, &seed, &change, &look).await
}

#[tokio::test]
async fn mysql_gets_its_rows_and_counters_back_past_its_triggers() {
    an_open_transaction_is_told_apart(mysql_or_mariadb("mysql").await).await;
}

#[tokio::test]
async fn mariadb_gets_those_back_and_its_sequences_too() {
    let (server, mut app) = mysql_or_mariadb("mariadb").await;
    app.run("CREATE SEQUENCE tickets START WITH 7").await.unwrap();
    let snapshot = server.store().take_snapshot().await.unwrap();
    for _ in 0..2 {
        assert_eq!(app.run("SELECT nextval(tickets)").await.unwrap(), "7");
        snapshot.restore().await.unwrap();
    }
}

#[tokio::test]
async fn redis_gets_its_keys_back_with_their_lives() {
    let seed = [
        "SET counter 7",
        "HSET user name a",
        "SET brief 1 EX 5000",
        "SELECT 3",
        "RPUSH list a b",
        "SELECT 0",
    ];
    let change = [
        "INCR counter",
        "DEL user",
        "PERSIST brief",
        "SET new 1",
        "SELECT 3",
        "LPOP list",
        "SELECT 0",
    ];
    let lives = "EVAL return(redis.call('ttl','brief')>0)and'yes'or'no' 0";
    let look = [
        "GET counter",
        "HGETALL user",
        "EXISTS new",
        lives,
        "SELECT 3",
        "LRANGE list 0 -1",
        "SELECT 0",
    ];
    restores("redis", &seed, &change, &look).await;
}

#[test]
fn sqlite_gets_its_pages_back_under_an_open_connection_in_either_journal_mode() {
    for mode in ["delete", "wal"] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("app.db");
        assert!(helper::read(&path).unwrap_err().to_string().contains("made no file"));
        let app = rusqlite::Connection::open(&path).unwrap();
        app.pragma_update(None, "journal_mode", mode).unwrap();
        app.execute_batch(
            "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO t DEFAULT VALUES",
        )
        .unwrap();
        let pages = helper::read(&path).unwrap();
        let text = |query: &str| app.query_row(query, [], |row| row.get::<_, String>(0)).unwrap();
        for _ in 0..2 {
            app.execute_batch("DELETE FROM t; INSERT INTO t DEFAULT VALUES; CREATE TABLE more (a)")
                .unwrap();
            assert_eq!(text("SELECT group_concat(id) FROM t"), "2");
            helper::write(&path, &pages).unwrap();
            assert_eq!(
                [text("SELECT group_concat(id) FROM t"), text("PRAGMA journal_mode")],
                ["1", mode]
            );
        }
        app.execute_batch("BEGIN IMMEDIATE").unwrap();
        assert!(matches!(helper::write(&path, &pages), Err(DatabaseError::Locked)));
    }
}
