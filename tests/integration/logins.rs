//! An app with no accounts and no reset of its own, from `init --app` through each way to log in.

use crate::common::*;

const BASIC_LOGIN: &str = r#"operation: {id: log_in, basic: "$CALLER:Aa1!$SECRET"}"#;

/// The club, with the verifier that `init` writes for it, and then its model.
fn club() -> (Sandbox, Outcome) {
    let sandbox = Sandbox::club();
    let init = sandbox.blindgate("init --app app --verifier verifier").exits(0);
    sandbox.append(
        CLAIMS,
        "  - {id: CLUB, severity: major, promise: Each member has an id and notes.}\n",
    );
    sandbox.write("verifier/hidden/seeds/feedback.txt", &format!("{:032}\n", 1));
    (sandbox, init)
}

#[test]
fn init_finds_all_that_a_procfile_app_needs_and_changes_nothing_of_it() {
    let (sandbox, init) = club();
    init.says("HTTP: web")
        .says("Description: served at /openapi.json")
        .says("Health: /health")
        .says("Database: sqlite in web, at club.db")
        .says("the snapshot was taken and restored")
        .says("tester signed up, and was let into me")
        .says("Kept verifier/hidden/model.star");
    assert!(!sandbox.path("app/club.db").exists());
    sandbox.blindgate("init --app app --verifier verifier").exits(2).says("is a verifier already");
    sandbox.blindgate("init --app tmp").exits(2).says("no Compose file and no Procfile");

    let run = sandbox.trial("--stage behavioral --jobs 2 --set QUIRK=brief_tokens,hangs_up");
    let run = run.ends_in("PASS");
    assert_eq!(run.evidence()["quarantined"].to_string(), "[]");
    assert!(!run.evidence()["not_checked"].to_string().contains("a long life"), "the restore took");
}

#[test]
fn the_model_knows_the_callers_ids_and_each_described_media_type_is_sent() {
    let (sandbox, _) = club();
    sandbox
        .trial("--stage fast --set QUIRK=takes_no_forms")
        .ends_in("FAIL")
        .says("written as application/x-www-form");
    sandbox.trial("--stage fast --set QUIRK=one_id").ends_in("FAIL").card("CLUB");
    sandbox.copy("verifier/public", "app/public-spec");
    let replay = format!("{} --card 1", crate::replay::REPLAY);
    sandbox.blindgate(&format!("{replay} --set QUIRK=one_id")).exits(1).says("STILL FAILS");
    sandbox.blindgate(&replay).exits(0).says("FIXED");
}

#[test]
fn a_failed_login_shows_its_request_and_its_answer_without_the_secret() {
    let (sandbox, _) = club();
    let oauth = "operation: {path: /oauth/token, arguments: {grant_type: password, username: $CALLER, password: Aa1!$SECRET}}";
    sandbox.replace(DEPLOYMENT, BASIC_LOGIN, oauth);
    sandbox.replace(DEPLOYMENT, "skip: []", "skip: [log_in]");
    sandbox.trial("--stage fast").ends_in("PASS");
    let run =
        sandbox.trial("--stage fast --set QUIRK=lets_nobody_in --set TESTER_PASSWORD=s3cret-word");
    let run = run
        .ends_in("FAIL")
        .says("POST /oauth/token grant_type=password&username=tester&")
        .says("got 401")
        .says("is not the password");
    assert!(!run.evidence().to_string().contains("s3cret"));
    sandbox.trial("--stage fast --set QUIRK=locks_out").exits(3).says("raise its rate limit");
}

#[test]
fn a_session_goes_with_its_csrf_token_and_an_api_key_and_each_must_be_checked() {
    let (sandbox, _) = club();
    let keys = "scheme: cookie\n  name: sid\n  before: /health\n  also:\n  \
        - {scheme: header, name: X-Guard, cookie: guard}\n  - {scheme: header, name: X-Client, variable: CLIENT_KEY}";
    sandbox.replace(DEPLOYMENT, BASIC_LOGIN, &format!("{BASIC_LOGIN}\n  {keys}"));
    sandbox.replace(DEPLOYMENT, "secrets: [", "variables: {LOGIN: cookie}\nsecrets: [CLIENT_KEY, ");
    sandbox.replace(DEPLOYMENT, "skip: []", "skip: [sign_up]");
    sandbox.replace(
        "verifier/public/openapi.json",
        r#""token": []"#,
        r#""session": [], "guard": []"#,
    );
    sandbox.replace(CLAIMS, "[malformed]", "[reads]");
    sandbox.trial("--stage behavioral --set QUIRK=api_key").ends_in("PASS");
    sandbox
        .trial("--stage behavioral --set QUIRK=forgets_csrf")
        .ends_in("FAIL")
        .says("but without X-Guard")
        .card("LOGIN");
    sandbox.trial("--stage behavioral --set QUIRK=forgets_session").ends_in("FAIL").card("LOGIN");
}
