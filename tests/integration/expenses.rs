//! An app with no code for the gate, which is reset by a snapshot of its PostgreSQL.

use crate::common::*;
use crate::replay::REPLAY;

const TABLES: &str = "app/expenses/database.py";

fn expenses() -> Sandbox {
    Sandbox::example("expenses")
}

#[test]
fn a_snapshot_puts_seeded_rows_back_past_their_triggers() {
    let sandbox = expenses();
    let seed = r#"connection.exec_driver_sql("""
                    CREATE TABLE "Odd" (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, parent int REFERENCES "Odd",
                        words text[], twice int GENERATED ALWAYS AS (2 * id) STORED);
                    INSERT INTO "Odd" (parent, words) VALUES (2, ARRAY['it''s', 'a \ "b"']), (1, NULL);
                    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''kept''; END';
                    CREATE TRIGGER keep BEFORE DELETE OR INSERT ON "Odd" FOR EACH ROW EXECUTE FUNCTION refuse()""")"#;
    let create = "Base.metadata.create_all(connection)";
    sandbox.replace(TABLES, create, &format!("{create}\n                {seed}"));
    // Every request fails unless those rows are as they were.
    let rows = r#"select(text("""bool_and(twice = 2 * id) AND count(*) = 2 AND max(words[2]) = 'a \\ "b"' FROM "Odd" """))"#;
    sandbox.replace(TABLES, "'a \\ \"b\"'", "'a \\\\ \"b\"'");
    sandbox.append("app/expenses/main.py", &format!("\nfrom sqlalchemy import text\n\n@app.middleware('http')\nasync def seeded(request, then):\n    with reading() as db:\n        assert db.scalar({rows})\n    return await then(request)\n"));
    sandbox.trial("--stage fast").ends_in("PASS");
}

#[test]
fn a_card_with_made_callers_and_nested_ids_replays() {
    let sandbox = expenses();
    let run = sandbox
        .trial("--only update_expense --until-first-failure --set BROKEN=patch_keeps_old_split");
    run.ends_in("FAIL").says("<user:").says("\"member_id\":<member:").card("EDITS");
    sandbox.copy("verifier/public", "app/public-spec");
    sandbox
        .blindgate(&format!("{REPLAY} --card 1 --set BROKEN=patch_keeps_old_split"))
        .exits(1)
        .says("STILL FAILS");
    sandbox.blindgate(&format!("{REPLAY} --card 1")).exits(0).says("FIXED");
}

#[test]
fn what_an_app_keeps_in_memory_over_a_restore_is_no_failure() {
    let sandbox = expenses();
    let limit = "\nfrom fastapi import Response\nsign_ups = []\n\n@app.middleware('http')\nasync def limit(request, then):\n    \
        sign_ups.extend([1] * (request.url.path == '/users'))\n    \
        return Response('{\"error\": \"email_taken\", \"message\": \"\"}', 409, media_type='application/json') \
        if request.url.path == '/users' and len(sign_ups) > 8 else await then(request)\n";
    sandbox.append("app/expenses/main.py", limit);
    sandbox.trial("--stage fast").ends_in("NO_VERDICT").says("keeps data in memory");
    let log = sandbox.read("out/app.log");
    assert!(log.split_once("before a new start").unwrap().1.contains("==> db <=="), "{log}");
}
