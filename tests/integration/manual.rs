//! Runs the commands that the docs show, away from the checkout.

use std::fs;

use crate::common::*;

/// Every `sh` block of `text` in one shell. A line that ends in `# exits N` must do that.
fn follow(sandbox: &Sandbox, text: &str) -> Outcome {
    let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let line = |line: &str| match line.split_once("  # exits ") {
        Some((command, code)) => {
            format!("status=0; {command} || status=$?; test $status = {code}\n")
        }
        None => format!("{line}\n"),
    };
    let script: String = blocks.flat_map(str::lines).map(line).collect();
    fs::create_dir(sandbox.path("empty")).unwrap();
    sandbox
        .finish(sandbox.shell(&format!("set -e\n{script}")).current_dir(sandbox.path("empty")))
        .exits(0)
}

fn page(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap()
}

#[test]
fn the_tutorial_ends_with_a_qualified_verifier_and_a_card() {
    let sandbox = Sandbox::counter();
    let run = follow(&sandbox, &page("docs/tutorial.md"))
        .says("PASS (trial)")
        .says("all 5 defects are caught");
    run.says("Not judged, and only sampled: 4 operations");
    let evidence = sandbox.json("empty/blindgate-out/evidence.json");
    assert_eq!(
        (&evidence["trial"], items(&evidence["cards"][0]["counterexample"]).len()),
        (&false.into(), 3)
    );
    assert!(sandbox.read("empty/blindgate-out/report.html").contains("delete_user"));
}

#[test]
fn the_page_on_requests_goes_from_a_library_to_a_merged_request() {
    let text = page("docs/requests.md");
    let card = text.split("```text\n").nth(1).and_then(|it| it.split("```").next()).unwrap();
    follow(&Sandbox::empty(), &text)
        .says("What this does not protect")
        .says(card)
        .says("top  merged");
}

#[test]
fn the_replay_in_the_manual_shows_curl_commands() {
    let text = page("docs/verdicts.md");
    let section = text.split("\n## ").find(|section| section.starts_with("Replay")).unwrap();
    follow(&Sandbox::counter(), section).says("curl -X 'PATCH'").says("STILL FAILS");
}

#[test]
fn completions_know_the_commands() {
    let sandbox = Sandbox::counter();
    let script = sandbox.blindgate("completions bash").exits(0).stdout;
    let ask =
        "COMP_WORDS=(blindgate expl) COMP_CWORD=1; _blindgate blindgate expl; echo $COMPREPLY";
    assert_eq!(tool(sandbox.program("bash").args(["-c", &format!("{script}\n{ask}")])), "explore");
    for shell in ["zsh", "fish"] {
        sandbox.blindgate(&format!("completions {shell}")).exits(0).says("verifier");
    }
}
