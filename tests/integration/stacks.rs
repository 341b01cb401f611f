//! Apps under Compose with their files as people write them, from `init --app` to a verdict.

use crate::common::*;

#[test]
fn redis_and_sqlite_are_restored_together_and_a_race_on_redis_is_held_back() {
    let sandbox = Sandbox::stack();
    let init = sandbox.blindgate("init --app app --verifier verifier");
    init.exits(0)
        .says("nothing sets CACHE_PASSWORD")
        .says("HTTP: web.v1 on port 3000")
        .says("Description: the file openapi.yaml")
        .says("Database: redis in cache")
        .says("Database: sqlite in web.v1, at /data/visits.sqlite")
        .says("Run once: base, seed")
        .says("the snapshot was taken and restored");
    let written = sandbox.read(CLAIMS);
    assert!(
        ["[laws]", "[races]", "[faults, recovery]", "[restarts]"]
            .iter()
            .all(|it| written.contains(it))
    );
    let claims = ["BOOT, checks: [boot]", "COUNTS, checks: []", "RACES, checks: [races]"];
    let claims = claims.map(|it| format!("{{id: {it}, severity: major, promise: It holds.}}"));
    sandbox.write(CLAIMS, &format!("{{format: 1, claims: [{}]}}", claims.join(", ")));
    sandbox.write("verifier/hidden/seeds/feedback.txt", &format!("{:032}\n", 1));

    let run = sandbox.blindgate(&format!("{RUN_COMPOSE} --trial")).ends_in("PASS");
    assert!(!run.evidence()["not_checked"].to_string().contains("a long life"), "the restore took");
    let racy = sandbox.blindgate(&format!(
        "{RUN_COMPOSE} --trial --only RACES --until-first-failure --set QUIRK=racy"
    ));
    racy.ends_in("FAIL").card("RACES");
}

#[test]
fn an_app_that_is_postgresqls_superuser_has_its_session_ended() {
    let sandbox = Sandbox::example("expenses");
    let url = "DATABASE_URL: postgresql+psycopg://postgres:postgres@db/postgres";
    sandbox.replace("app/compose.yaml", "DB_HOST: db", url);
    sandbox.replace(DEPLOYMENT, ", login: {role: expenses, password: DB_PASSWORD}", "");
    sandbox.replace(CLAIMS, "checks: [restarts]", "checks: [start]");
    let run = sandbox.blindgate(&format!("{RUN_COMPOSE} --trial --only sign_up"));
    let run = run.ends_in("NO_VERDICT").says("of which none failed");
    assert!(run.evidence()["receipts"].to_string().contains("`db` no longer lists the session"));
}
