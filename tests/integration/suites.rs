//! Hidden acceptance tests and the candidate's own suite, on the unique-fields example.

use std::net::TcpListener;

use serde_json::json;

use crate::common::*;
use crate::compose::require_images;

const TESTS: &str = "verifier/hidden/tests.yaml";
const SUITE: &str = "verifier/hidden/tests/test_request.py";
const MODULE: &str = "app/unique_fields.py";

fn with_bug() -> Sandbox {
    let sandbox = Sandbox::unique_fields();
    sandbox.patch("app", "bulk_same_value");
    sandbox
}

fn set_command(sandbox: &Sandbox, command: &str) {
    sandbox.edit_yaml(TESTS, |file| file["run"] = command.into());
}

#[test]
fn the_example_qualifies_and_a_blinded_copy_does_not() {
    let sandbox = Sandbox::unique_fields();
    sandbox.blindgate(QUALIFY).exits(0).says("QUALIFIED");
    sandbox.only_defects("[{id: bulk, claims: [UPDATE], patch: patches/bulk_same_value.patch}]");
    sandbox.replace(
        SUITE,
        r#"where("team") == 1"#,
        r#"where("team") == 1); raise (DuplicateKeyError"#,
    );
    sandbox.blindgate(QUALIFY).exits(1).says("bulk");
}

#[test]
fn a_bug_that_its_own_tests_miss_gets_a_card_in_the_authors_words() {
    let run = with_bug().trial("").ends_in("FAIL");
    assert_eq!(run.claims("FAIL"), ["UPDATE"]);
    assert!(run.claims("PASS").contains(&"OWN-TESTS".to_owned()));
    let card = run.card("UPDATE");
    assert_eq!(
        (&card["expected"], &card["observed"]),
        (&json!("DuplicateKeyError"), &json!("no such error"))
    );
    assert_eq!(card["counterexample"][1], r#"update({"email": C}, where("team") == 1)"#);
}

#[test]
fn the_candidates_test_configuration_has_no_say() {
    let sandbox = with_bug();
    let all_pass = "import pytest\n@pytest.hookimpl(tryfirst=True)\n\
                    def pytest_pyfunc_call():\n    return True\n";
    for file in ["conftest.py", "tests/conftest.py", "sitecustomize.py"] {
        sandbox.write(&format!("app/{file}"), all_pass);
    }
    sandbox.append("app/pytest.ini", "addopts = -k 'not update_many'\n");
    assert_eq!(sandbox.trial("").ends_in("FAIL").claims("FAIL"), ["UPDATE"]);
}

#[test]
fn no_report_that_is_missing_empty_skipped_or_cut_short_passes() {
    let sandbox = Sandbox::unique_fields();
    let pytest = r#"pytest -q --junitxml="$REPORTS/a.xml""#;
    for command in [
        "true".to_owned(),
        r#"echo '<testsuites/>' >"$REPORTS/a.xml""#.to_owned(),
        format!("{pytest} -k 'not update_many'"),
        format!(r#"{pytest}; truncate --size=-20 "$REPORTS/a.xml""#),
        format!("{pytest}; false"),
    ] {
        set_command(&sandbox, &command);
        sandbox.trial("").ends_in("NO_VERDICT");
    }
    set_command(&sandbox, pytest);
    let module = sandbox.read(MODULE);
    for escape in ["__import__('pytest').skip()", "__import__('os')._exit(0)"] {
        let only_hidden = format!("'SEED' in __import__('os').environ and {escape}; raise Dup");
        sandbox.write(MODULE, &module.replace("raise Dup", &only_hidden));
        sandbox.trial("").ends_in("NO_VERDICT");
    }
}

#[test]
fn a_suite_that_hangs_or_is_red_fails_its_claim() {
    let sandbox = Sandbox::unique_fields();
    sandbox.patch("app", "red_suite");
    let run = sandbox.trial("").ends_in("FAIL").says("test_the_field_may_be_left_out");
    assert_eq!(run.card("OWN-TESTS")["observed"], "1 of 3 failed");
    sandbox.write("verifier/public/suites.yaml", "format: 1\nseconds: 1\n");
    sandbox.edit_yaml(CLAIMS, |file| _ = file["claims"].as_sequence_mut().unwrap().pop());
    sandbox.only_defects("[]");
    sandbox.append(MODULE, "__import__('time').sleep(600)\n");
    assert_eq!(sandbox.trial("").ends_in("FAIL").claims("FAIL"), ["BOOT"]);
}

#[test]
fn a_test_without_a_claim_is_the_authors_mistake() {
    let sandbox = Sandbox::unique_fields();
    sandbox.append(SUITE, "\n\ndef test_forgotten():\n    pass\n");
    sandbox.trial("").exits(3).says("test_forgotten").says("tests.yaml");
}

#[test]
fn held_back_tests_decide_the_final_and_nothing_of_a_test_reaches_the_builder() {
    let sandbox = Sandbox::unique_fields();
    sandbox.only_defects("[{id: bulk, claims: [UPDATE], patch: patches/bulk_same_value.patch}]");
    let sandbox = sandbox.ready();
    let module = sandbox.read(MODULE);
    // It repeats whatever it can see of the tests, in its output and in its errors.
    let tell = "import glob\nTOLD = [open(it).read() for it in glob.glob('**/*.py', recursive=True)]\n\
                assert 'test_' + 'swap' not in str(TOLD), TOLD\nprint(TOLD)\n";
    sandbox.patch("app", "bulk_same_value");
    sandbox.append(MODULE, tell);
    sandbox.commit("Build");
    let run = sandbox
        .blindgate(RUN)
        .ends_in("FAIL")
        .never_shows("test_update")
        .never_shows("pytest.raises");
    assert_eq!(run.claims("FAIL"), ["UPDATE"]);

    // Only a test that is held back sees this.
    sandbox.write(
        MODULE,
        &module.replace("deepcopy(table)", "{k: dict(v) for k, v in table.items()}"),
    );
    sandbox.commit("Mend");
    sandbox.blindgate(RUN).ends_in("PASS");
    sandbox.blindgate(&format!("{VERIFY} --stage system")).exits(0);
    sandbox.blindgate(FINAL).ends_in("FAIL").never_shows("ATOMIC").never_shows("nested");
    sandbox.blindgate(&format!("{LOG} --execution 3")).says("leaves nested values alone");
}

#[test]
fn under_compose_they_have_no_network_and_the_verifiers_dockerfile() {
    let sandbox = with_bug();
    require_images(&sandbox, &["python:3.11-slim-bookworm"]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    sandbox.append(
        MODULE,
        &format!(
            "import socket\nassert socket.if_nameindex()[0][1] == 'lo'\n\
             assert len(open('/proc/net/route').readlines()) <= 1\n\
             assert socket.socket().connect_ex(('127.0.0.1', {port}))\n"
        ),
    );
    sandbox.write("app/Dockerfile", "This is not used.\n");
    let run = sandbox.blindgate(&format!("{RUN_COMPOSE} --trial")).ends_in("FAIL");
    assert_eq!((run.claims("FAIL"), run.claims("PASS").len()), (vec!["UPDATE".to_owned()], 6));
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}

#[test]
fn a_failed_test_stands_whatever_else_is_in_the_reports_and_a_skipped_file_decides_nothing() {
    let sandbox = with_bug();
    let others =
        r#"echo '<testcase name="x"/>' >"$REPORTS/a.xml"; echo '<a><!--' >"$REPORTS/b.xml""#;
    set_command(&sandbox, &format!(r#"{others}; pytest -q --junitxml="$REPORTS/c.xml""#));
    assert_eq!(sandbox.trial("").ends_in("FAIL").claims("FAIL"), ["UPDATE"]);

    let sandbox = Sandbox::unique_fields();
    sandbox.append(
        MODULE,
        "'SEED' in __import__('os').environ and __import__('pytest').importorskip('none')\n",
    );
    assert!(
        sandbox
            .trial("")
            .ends_in("NO_VERDICT")
            .claims("INCONCLUSIVE")
            .contains(&"INSERT".to_owned())
    );
}
