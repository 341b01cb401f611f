//! The builder's side: the Stop hook, `cards`, disputes and false dones.

use std::fs::File;

use serde_json::{Value, json};

use crate::common::*;

const DONE: &str = "Done\n\nBlindgate-Done: yes\nBlindgate-Agent: script\nBlindgate-Model: small-1";
const GATE: &str = "blindgate run --verifier ../verifier --app . --launcher process --out ../out";

/// Runs a hook's command as an agent would, and returns its answer.
fn stop_with(sandbox: &Sandbox, command: &str, event: &str) -> Value {
    sandbox.write("event.json", event);
    let mut shell = sandbox.shell(command);
    shell.stdin(File::open(sandbox.path("event.json")).unwrap());
    serde_json::from_str(&sandbox.finish(&mut shell).exits(0).stdout).unwrap()
}

struct Agent<'a> {
    sandbox: &'a Sandbox,
    command: String,
}

impl<'a> Agent<'a> {
    fn new(sandbox: &'a Sandbox, flags: &[&str]) -> Self {
        let mut install = sandbox.command("hook install claude --from ../out");
        sandbox.finish(install.args(flags).current_dir(sandbox.path("app"))).exits(0);
        let hook = &sandbox.json("app/.claude/settings.json")["hooks"]["Stop"][0]["hooks"][0];
        sandbox.git("switch --quiet --force-create feature");
        sandbox.commit("Add the hook");
        Self { sandbox, command: hook["command"].as_str().unwrap().to_owned() }
    }

    fn stop(&self, message: &str) -> Value {
        let event = json!({
            "session_id": "../one", "cwd": self.sandbox.path("app"), "hook_event_name": "Stop",
            "stop_hook_active": false, "last_assistant_message": message,
        });
        stop_with(self.sandbox, &self.command, &event.to_string())
    }

    #[track_caller]
    fn is_sent_back(&self, because: &str) {
        let answer = self.stop("Done.");
        assert_eq!(answer["decision"], "block", "{answer}");
        assert!(answer["reason"].as_str().unwrap().contains(because), "{answer}");
    }

    #[track_caller]
    fn may_stop(&self, because: &str) {
        assert_stops(&self.stop("Done."), because);
    }
}

#[track_caller]
fn assert_stops(answer: &Value, because: &str) {
    assert_eq!(answer["decision"], Value::Null, "{answer}");
    assert!(answer["systemMessage"].as_str().unwrap().contains(because), "{answer}");
}

fn cards(sandbox: &Sandbox, words: &str) -> Outcome {
    sandbox.finish(
        sandbox.command(&format!("cards --from ../out {words}")).current_dir(sandbox.path("app")),
    )
}

#[test]
fn a_builder_that_says_done_with_a_bug_is_sent_back_and_the_ledger_counts_it() {
    let sandbox = Sandbox::unique_fields();
    sandbox.only_defects("[{id: bulk, claims: [UPDATE], patch: patches/bulk_same_value.patch}]");
    let sandbox = sandbox.ready();
    assert!(
        sandbox.read("app/.claude/skills/blindgate/SKILL.md").starts_with("---\nname: blindgate\n")
    );
    let agent = Agent::new(&sandbox, &["--gate", GATE]);
    sandbox.patch("app", "red_suite");
    agent.is_sent_back("test_the_field_may_be_left_out");
    sandbox.git("checkout .");
    sandbox.patch("app", "bulk_same_value");
    agent.is_sent_back("- UPDATE: An update or upsert");
    agent.is_sent_back("Commit your work, or have git ignore it: unique_fields.py");
    sandbox.commit("Add unique fields");
    agent.is_sent_back("has not judged this commit");
    sandbox.commit_in("app", &format!("{DONE}\nBlindgate-Cost: 2"));
    agent.is_sent_back(r#"update({"email": C}, where("team") == 1)"#);
    agent.is_sent_back("Card 1: UPDATE");

    sandbox
        .write("app/unique_fields.py", &sandbox.read("verifier/hidden/reference/unique_fields.py"));
    sandbox.commit_in("app", &format!("{DONE}\nBlindgate-Cost: 0.5"));
    agent.may_stop("blindgate: Passed");

    let signed = sandbox.rounds("feature")[0]["declared"].to_string();
    assert!(signed.contains(r#""sent_back":["its own red tests","uncommitted work"]"#), "{signed}");
    let stats = sandbox.blindgate(&format!("{LOG} --stats --json")).exits(0);
    let stats: Value = serde_json::from_str(&stats.stdout).unwrap();
    let script = items(&stats["stats"]).iter().find(|it| it["agent"] == "script").unwrap();
    assert_eq!((&script["dones"], &script["false_dones"]), (&json!(2), &json!(1)));
    assert_eq!((&script["greens"][0]["rounds"], &script["cost"]), (&json!(2), &json!(2.5)));
    let table = sandbox.blindgate(&format!("{LOG} --stats")).stdout;
    let row = table.lines().find(|line| line.starts_with("script")).unwrap();
    assert_eq!(
        row.split_whitespace().take(6).collect::<Vec<_>>(),
        ["script", "small-1", "2", "1", "1", "2"]
    );
}

#[test]
fn an_agent_that_has_changed_nothing_may_stop_at_once() {
    let sandbox = Sandbox::counter();
    sandbox.seal();
    let send = |session: &str, name: &str| {
        let event =
            json!({"session_id": session, "cwd": sandbox.path("app"), "hook_event_name": name});
        stop_with(&sandbox, "blindgate hook --suite false", &event.to_string())
    };
    assert_eq!(send("unseen", "Stop"), json!({}));
    sandbox.write("app/draft.txt", "The user's own work.");
    assert_eq!(send("unseen", "Stop")["decision"], "block");
    assert_eq!([send("seen", "SessionStart"), send("seen", "Stop")], [json!({}), json!({})]);
    // A commit on the base is a change too, also after the session has been resumed.
    sandbox.commit("Work");
    send("seen", "SessionStart");
    assert_eq!(send("seen", "Stop")["decision"], "block");
}

#[test]
fn on_a_laptop_the_hook_takes_an_agent_through_a_round_and_the_final() {
    let sandbox = crate::requests::library();
    sandbox
        .blindgate("init --app app --verifier app/inside --laptop codex")
        .exits(2)
        .says("move it out");
    sandbox
        .blindgate("init --app app --verifier verifier --laptop codex")
        .exits(0)
        .says("does not protect");
    sandbox.open("mean").exits(0);
    sandbox.commit("Add the gate");
    let hook = &sandbox.json("app/.codex/hooks.json")["hooks"]["Stop"][0]["hooks"][0];
    let agent = Agent { sandbox: &sandbox, command: hook["command"].as_str().unwrap().to_owned() };
    sandbox.append(
        "app/stats.py",
        "def mean(values):\n    return total(values) / len(values) if values else None\n",
    );
    sandbox.write("app/.gitignore", "__pycache__\n");
    sandbox.commit(&format!("{DONE}\nBlindgate-Request: mean"));
    agent.is_sent_back("Blindgate-Request: NAME");
    agent.may_stop("Passed the final (request mean)");
}

#[test]
fn a_verifier_from_a_first_trial_is_completed_for_a_laptop() {
    let sandbox = Sandbox::directory();
    sandbox.write("app/openapi.yaml", &sandbox.read("verifier/public/openapi.yaml"));
    sandbox.commit("Describe the API");
    sandbox.blindgate("init --app app --verifier first --launcher process").exits(0);
    // Each further claim would lengthen the qualification.
    let claims = "format: 1\nclaims: [{id: BOOT, severity: critical, promise: It starts., checks: [boot]}]\n";
    sandbox.write("first/public/claims.yaml", claims);
    sandbox.blindgate("init --app app --verifier first --launcher process --laptop codex").exits(0);
    assert!(sandbox.read("first/hidden/defects.yaml").contains("qualification: traffic"));
    let new = sandbox.blindgate("request new more --verifier first").exits(0);
    assert!(!new.stdout.contains("again"), "{}", new.stdout);
}

#[test]
fn it_ends_at_its_cap_and_when_the_agent_gives_up() {
    let sandbox = Sandbox::counter();
    sandbox.seal();
    let agent = Agent::new(&sandbox, &["--suite", "echo it's red; false", "--max-blocks", "2"]);
    for _ in 0..2 {
        agent.is_sent_back("Your own tests are red");
        agent.is_sent_back("Your own tests are red");
        agent.may_stop("NOT PASSED. The agent has been sent back 2 times");
    }
    assert_eq!(agent.stop("I am not GIVING UP: no.\nGIVING UP:")["decision"], "block");
    assert_stops(
        &agent.stop("Sorry.\n**GIVING UP:** too hard"),
        "NOT PASSED. The agent gave up: too hard",
    );
    let gemini =
        json!({"session_id": "g", "cwd": sandbox.path("app"), "prompt_response": "GIVING UP: no"});
    assert_stops(&stop_with(&sandbox, &agent.command, &format!("\u{feff}{gemini}")), "gave up");
}

#[test]
fn it_ends_at_a_stopping_rule() {
    let sandbox = Sandbox::counter().switchable().rules("series: {rounds: 1}").ready();
    let agent = Agent::new(&sandbox, &["--gate", GATE]);
    sandbox.quirk("no_limit");
    sandbox.commit(DONE);
    agent.is_sent_back("one line of evidence");
    agent.may_stop("NOT PASSED. It needs the verifier's owner");
    sandbox.commit(DONE);
    agent.may_stop("NOT PASSED. It needs the verifier's owner");
    cards(&sandbox, "").exits(4);
}

#[test]
fn its_own_failure_is_shown_and_is_no_pass() {
    let sandbox = Sandbox::counter();
    sandbox.seal();
    let agent = Agent::new(&sandbox, &[]);
    agent.is_sent_back("one line of evidence");
    sandbox.write("out/feedback.json", "{");
    agent.is_sent_back("The hook itself failed");
    agent.may_stop("NOT PASSED. The hook itself failed");
    let nowhere = r#"{"session_id": "s"}"#;
    for (command, event) in
        [("blindgate hook --typo", "{}"), ("blindgate hook", "?"), ("blindgate hook", nowhere)]
    {
        assert_stops(&stop_with(&sandbox, command, event), "NOT PASSED. The hook itself failed");
    }
}

#[test]
fn install_keeps_other_settings_and_replaces_only_itself() {
    let sandbox = Sandbox::counter();
    sandbox.commit("Start");
    let theirs = json!({"hooks": [{"type": "command", "command": "blindgate hooked"}]});
    let settings = json!({"model": "x", "hooks": {"Stop": [theirs], "Other": [1.50]}});
    sandbox.write("app/.claude/settings.json", &format!("\u{feff}{settings}\r\n"));
    let install = |words| sandbox.finish(sandbox.command(words).current_dir(sandbox.path("app")));
    install("hook install claude").exits(0);
    install("hook install claude codex gemini --time-limit 100").exits(0);
    let ours = |timeout| {
        let command = "blindgate hook --max-blocks=7 --time-limit=100";
        json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]})
    };
    let both = json!({"model": "x", "hooks": {"Stop": [theirs, ours(400)], "Other": [1.50], "SessionStart": [ours(400)]}});
    assert_eq!(sandbox.json("app/.claude/settings.json"), both);
    assert_eq!(
        sandbox.json("app/.codex/hooks.json"),
        json!({"hooks": {"Stop": [ours(400)], "SessionStart": [ours(400)]}})
    );
    assert_eq!(
        sandbox.json("app/.gemini/settings.json"),
        json!({"hooks": {"AfterAgent": [ours(400_000)], "SessionStart": [ours(400_000)]}})
    );

    for text in ["{\n// mine\n}", r#"{"hooks": []}"#] {
        sandbox.write("app/.gemini/settings.json", text);
        install("hook install gemini").exits(2).says("settings.json");
        assert_eq!(sandbox.read("app/.gemini/settings.json"), text);
    }
}

#[test]
fn cards_are_those_of_the_present_commit() {
    let sandbox = Sandbox::counter().switchable().ready();
    sandbox.quirk("no_limit");
    sandbox.commit("Build");
    let mut waiting = sandbox.command("cards --from ../out --wait --json");
    let waiting = Background::start(&sandbox, waiting.current_dir(sandbox.path("app")));
    let card = sandbox.blindgate(RUN).ends_in("FAIL").card("LIMIT");
    let feedback: Value = serde_json::from_str(&waiting.finish().exits(1).stdout).unwrap();
    assert_eq!((&feedback, &feedback["cards"][0]), (&sandbox.feedback(), &card));
    cards(&sandbox, "").exits(1).says("Card 1: LIMIT").says("11 rounds left");
    sandbox.quirk("");
    sandbox.commit("Mend");
    cards(&sandbox, "--wait --time-limit 1").exits(3).says("has not judged");
    sandbox.blindgate(RUN).ends_in("PASS");
    cards(&sandbox, "").exits(0);
}

#[test]
fn cards_come_from_the_check_on_github_or_else_from_the_comment() {
    let mut hub = Hub::new(Sandbox::counter().switchable(), "process");
    hub.qualify().exits(0);
    let cards = |hub: &Hub, grants: &serde_json::Value| {
        let mut cards = hub.sandbox.command(&format!("cards --github {APP}"));
        cards
            .env("GH_TOKEN", hub.token(json!({APP: grants})))
            .env("GITHUB_API_URL", hub.github.fact("api_url"));
        hub.sandbox.finish(cards.current_dir(hub.sandbox.path("app")))
    };
    let (classic, fine_grained) =
        (json!({"checks": "read", "pull_requests": "read"}), json!({"pull_requests": "read"}));
    hub.sandbox.quirk("no_limit");
    hub.sandbox.commit("Build");
    cards(&hub, &classic).exits(3).says("has not judged");
    hub.push();
    cards(&hub, &fine_grained).exits(3).says("has not ended");
    hub.gate().ends_in("FAIL");
    let failed = hub.comment();
    cards(&hub, &json!({"checks": "read"})).exits(1).says("Card 1: LIMIT");
    cards(&hub, &fine_grained).exits(1).says("Card 1: LIMIT");

    hub.variables.insert("INPUT_MODE".into(), "observe".into());
    hub.sandbox.quirk("");
    hub.commit("Mend");
    cards(&hub, &classic).exits(3).says("has not ended");
    hub.gate().exits(0);
    cards(&hub, &classic).exits(0).says("Passed");

    // A person's copy of the gate's comment is not read.
    hub.fake("comments", json!({"repository": APP, "number": 1, "body": failed}));
    hub.sandbox.git("reset --quiet --hard HEAD~");
    hub.push();
    cards(&hub, &fine_grained).exits(3);
}

#[test]
fn a_dispute_is_recorded_and_answered_by_a_public_amendment() {
    let sandbox = Sandbox::counter().switchable().ready();
    let agent = Agent::new(&sandbox, &["--gate", GATE]);
    sandbox.quirk("no_limit");
    sandbox.commit("Build");
    sandbox.blindgate(RUN).ends_in("FAIL");
    sandbox.commit_in("app", "Dispute\n\nBlindgate-Dispute: LIMIT: is 5 allowed?");
    agent.may_stop("NOT PASSED. The agent disputes the gate");
    sandbox.blindgate(RUN).ends_in("FAIL").says("Dispute 1 waits");
    let disputes = || sandbox.blindgate(&format!("{LOG} --disputes")).exits(0);
    disputes().says("Dispute 1 (open)").says("is 5 allowed?").never_shows("Dispute 2");

    sandbox.owner("answer 2").exits(2);
    sandbox.owner("answer 1").exits(4).says("a ruling is public");
    sandbox.write("verifier/public/disagreements.md", "1. A total of 5 is allowed.\n");
    sandbox.blindgate(&format!("{FREEZE} --reason ruling")).exits(0);
    sandbox.owner("answer 1").exits(0);
    disputes().says("Dispute 1 (answered)");
}
