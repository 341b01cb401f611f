//! An app with no code for the gate, which is reset by a snapshot of its database.

use crate::common::*;
use crate::replay::REPLAY;

fn expenses() -> Sandbox {
    Sandbox::example("expenses")
}

/// One write through `system`, with its races and faults. The benchmark plays all.
fn one_write_on(database: &str) -> Outcome {
    let sandbox = expenses();
    let script = repository().join("examples/expenses/on-database");
    tool(sandbox.program(script.to_str().unwrap()).args([database, "copy"]));
    let run =
        "run --verifier copy --app copy/hidden/reference --launcher process --out out --trial";
    let run = sandbox.blindgate(&format!("{run} --only create_group"));
    let run = run.ends_in("NO_VERDICT").says("of which none failed");
    assert!(!run.evidence()["not_checked"].to_string().contains("a long life"), "the restore took");
    run
}

fn faults(run: &Outcome) -> String {
    items(&run.evidence()["receipts"]).iter().map(|it| it["harm"].to_string()).collect()
}

#[test]
fn on_mariadb_an_app_that_is_root_gets_every_kind_of_fault() {
    let run = one_write_on("mysql");
    let faults = faults(&run);
    assert!(
        ["cut", "terminate", "outage", r#"["db"]"#].iter().all(|it| faults.contains(it)),
        "{faults}\n{run}"
    );
}

#[test]
fn on_sqlite_it_is_restored_and_restarted() {
    assert!(faults(&one_write_on("sqlite")).contains("kill"));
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

/// A sandbox whose folder `copy` has the verifier that `without-model` writes with these arguments.
fn without_model(arguments: &[&str]) -> Sandbox {
    let sandbox = expenses();
    let script = repository().join("examples/expenses/without-model");
    tool(sandbox.program(script.to_str().unwrap()).arg("copy").args(arguments));
    sandbox
}

/// Demands that a trial with this defect gets a card of `claim`, and that the first card replays.
fn assert_card_replays(sandbox: &Sandbox, flags: &str, defect: &str, claim: &str, text: &str) {
    let run = "run --verifier copy --app app --launcher process --out out --trial";
    let bug = format!("--set BROKEN={defect}");
    sandbox.blindgate(&format!("{run} {flags} {bug}")).ends_in("FAIL").says(text).card(claim);
    sandbox.copy("copy/public", "app/public-spec");
    sandbox.blindgate(&format!("{REPLAY} --card 1 {bug}")).exits(1).says("STILL FAILS");
    sandbox.blindgate(&format!("{REPLAY} --card 1")).exits(0).says("FIXED");
}

#[test]
fn without_its_model_a_leak_between_tenants_gets_a_card_that_replays() {
    let sandbox = without_model(&[]);
    sandbox.blindgate("explore --verifier copy").exits(0).says("create_expense.payer_id: member");
    let (flags, text) = ("--only TENANTS --until-first-failure", "(the law `isolation`)");
    assert_card_replays(&sandbox, flags, "expense_of_any_group", "TENANTS", text);
}

#[test]
fn against_its_reference_a_changed_business_rule_gets_a_card_that_replays() {
    let (sandbox, text) = (without_model(&["compare"]), "where `/balances` is a list of 1");
    assert_card_replays(&sandbox, "--only get_balances", "omits_idle_members", "SAME", text);
}

const CATEGORIES: &str = r#"

@router.get("/groups/{group_id}/categories")
def get_categories(group_id: PathId, caller: Caller):
    with reading() as db:
        membership(db, group_id, caller)
        total = func.sum(Expense.amount_cents)
        query = select(Expense.category, total).where(Expense.group_id == group_id)
        rows = db.execute(query.group_by(Expense.category).order_by(total.desc()))
        return {"items": [{"category": name, "total_cents": int(cents)} for name, cents in rows]}
"#;

#[test]
fn under_compose_a_request_is_judged_by_tests_that_the_running_app_cannot_read() {
    let sandbox = expenses();
    crate::compose::require_images(&sandbox, &["python:3.11-slim-bookworm"]);
    let request = repository().join("examples/expenses/requests/categories");
    sandbox.copy(request.to_str().unwrap(), "verifier/requests/categories");
    // Only tests judge this copy, so it needs neither the model nor the description.
    [MODEL, "verifier/public/openapi.yaml"]
        .iter()
        .for_each(|it| std::fs::remove_file(sandbox.path(it)).unwrap());
    sandbox.write(
        CLAIMS,
        "{format: 1, claims: [{id: BOOT, severity: critical, promise: It runs., checks: [boot]}]}",
    );
    sandbox.write(DEFECTS, "{format: 1, qualification: base}");
    sandbox.write("verifier/public/suites.yaml", "format: 1");
    sandbox.write(
        "verifier/hidden/tests.yaml",
        &sandbox.read("verifier/requests/categories/hidden/tests.yaml"),
    );
    sandbox.write(
        "verifier/public/client.Dockerfile",
        "FROM python:3.11-slim-bookworm\nRUN python3 -m pip install pytest\nUSER nobody\n",
    );
    let coverage =
        r#"coverage: {service: app, run: 'printf "SF:expenses/balances.py\nDA:80,1\n"'}"#;
    sandbox.append(DEPLOYMENT, &format!("\n{coverage}\n"));
    sandbox.append(
        "verifier/requests/categories/hidden/tests/test_request.py",
        "\n\ndef test_balance_total_from_the_apps_network_alone():\n    assert not os.path.exists('/app')\n    \
         assert len({route.split()[0] for route in list(open('/proc/net/route'))[1:]}) == 1\n",
    );
    sandbox.blindgate("qualify --verifier verifier --launcher compose").exits(0);
    sandbox.seal();
    sandbox.open("categories").exits(0).says("under the compose launcher");
    sandbox.git("switch --quiet --create feature");

    let file = "app/expenses/balances.py";
    sandbox.append(file, CATEGORIES);
    sandbox.replace(file, "sum(paid.values())", "sum(paid.values()) + 1");
    sandbox.commit("Build\n\nBlindgate-Request: categories");
    let run = sandbox.blindgate(RUN_COMPOSE).ends_in("FAIL").never_shows("test_category");
    assert_eq!(run.claims("FAIL"), ["CATEGORY-LIVE", "BALANCE-TOTAL"]);
    assert_eq!(
        run.card("CATEGORY-LIVE")["counterexample"][0],
        "spend 100 on food, and delete that expense"
    );

    sandbox.replace(file, "sum(paid.values()) + 1", "sum(paid.values())");
    sandbox.replace(
        file,
        "(Expense.group_id == group_id)",
        "(Expense.group_id == group_id, Expense.deleted_at.is_(None))",
    );
    sandbox.commit("Mend");
    sandbox.blindgate(RUN_COMPOSE).ends_in("PASS");
    let run =
        sandbox.blindgate(&format!("{RUN_COMPOSE} --stage final --base main")).ends_in("PASS");
    assert_eq!(
        run.evidence()["exercised"],
        serde_json::json!({"by_hidden_tests": null, "declared": 100})
    );
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}
