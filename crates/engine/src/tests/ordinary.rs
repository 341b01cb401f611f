//! An ordinary API: its users sign up, follow each other and post, and it has a room from its start.

use async_trait::async_trait;
use blindgate_oracle::mutate;
use blindgate_oracle::plan::Plan;
use blindgate_simulator::{Answer, Disconnected, Process, Program};
use bytes::Bytes;
use serde_json::{Value, json};

use super::harness::*;
use crate::{Options, Selection};

const API: &str = "
openapi: 3.1.0
x-any: &any {default: {description: Any.}}
x-id: &id [{name: id, in: query, required: true, schema: {type: integer}}]
paths:
  /reset: {post: {operationId: reset, responses: *any}}
  /health: {get: {operationId: health, responses: *any}}
  /rooms: {get: {operationId: rooms, responses: *any}}
  /users: {post: {operationId: sign_up, responses: *any}}
  /follows:
    get: {operationId: followed, responses: *any}
    put: {operationId: follow, parameters: *id, responses: *any}
    delete: {operationId: unfollow, parameters: *id, responses: *any}
  /posts:
    get: {operationId: get_post, parameters: *id, responses: *any}
    delete: {operationId: delete_post, parameters: *id, responses: *any}
    post:
      operationId: post
      responses: *any
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [words, to]
              properties:
                words: {type: string, minLength: 1, maxLength: 280}
                to: {type: array, items: {type: object, required: [room], properties: {room: {type: integer}}}}
                likes: {type: integer, readOnly: true}
";

const RULES: &str = r#"
load("blindgate", "where")

def start():
    return record(room = fresh("room"), users = [], follows = [], posts = {})

def rooms(s):
    return expect("READS", 200, [s.room])

def sign_up(s):
    s.users.append(fresh("user"))
    return expect("WRITES", 201, {"id": s.users[-1], "token": token_of(s.users[-1])})

def follow(s, who, id):
    if (who, id) not in s.follows:
        s.follows.append((who, id))
    return expect("WRITES", 200)

def unfollow(s, who, id):
    s.follows = [it for it in s.follows if it != (who, id)]
    return expect("WRITES", 200)

def followed(s, who):
    return expect("READS", 200, unordered([it[1] for it in s.follows if it[0] == who]))

def post(s, words, to):
    if len(where(to, room = s.room)) != len(to):
        return expect("WRITES", 404)
    id = fresh("post", reused = True)
    s.posts[id] = words
    return expect("WRITES", 201, {"id": id, "likes": 0, "length": serves("LENGTH", len(words))})

def get_post(s, id):
    return expect("READS", 200, {"words": s.posts[id]}) if id in s.posts else expect("READS", 404)

def delete_post(s, id):
    return expect("WRITES", 404) if s.posts.pop(id, None) == None else expect("WRITES", 200)

USER = ref("user", unknown = False)
operation(rooms)
operation(sign_up)
operation(follow, who = USER, id = USER)
operation(unfollow, who = USER, id = USER)
operation(followed, who = USER)
operation(post, to = list_of({"room": ref("room")}))
operation(get_post, id = ref("post"))
operation(delete_post, id = ref("post"))
"#;

const PROMISES: &str = "
format: 1
claims:
  - {id: BOOT, severity: critical, promise: It starts., checks: [boot]}
  - {id: READS, severity: major, promise: Reads are current., checks: [reads]}
  - {id: WRITES, severity: major, promise: Writes work.}
  - {id: LENGTH, severity: major, promise: A post's length is given.}
  - {id: FORM, severity: major, promise: Bad requests are refused., checks: [malformed]}
";

const ROOM: i64 = 71;

struct Social;

fn post(data: &mut Value, body: &Value, quirk: &str) -> Answer {
    let most = if quirk == "cuts_the_bound" { 28 } else { 280 };
    let words = body["words"].as_str().filter(|it| (1..=most).contains(&it.chars().count()));
    let rooms = body["to"]
        .as_array()
        .and_then(|all| all.iter().map(|it| it["room"].as_i64()).collect::<Option<Vec<_>>>());
    let (words, mut rooms) = match (words, rooms) {
        (Some(_), None) if quirk == "trusts_the_items" && body["to"][0].is_object() => {
            return (500, json!({}));
        }
        (Some(words), _) if words.contains('\0') => {
            return (if quirk == "chokes_on_nul" { 500 } else { 400 }, json!({}));
        }
        (Some(words), Some(rooms)) => (words, rooms),
        _ => return (400, json!({})),
    };
    rooms.truncate(if quirk == "checks_the_first_room" { 1 } else { rooms.len() });
    if rooms.iter().any(|it| *it != ROOM) {
        return (404, json!({}));
    }
    // Like SQLite, it gives the number of a deleted row out again.
    let id = (1..).find(|it| data["posts"][it.to_string()].is_null()).unwrap_or(0);
    data["posts"][id.to_string()] = words.into();
    let likes = body.get("likes").filter(|_| quirk == "takes_likes").cloned().unwrap_or(0.into());
    let length = if quirk == "counts_bytes" { words.len() } else { words.chars().count() };
    (201, json!({"id": id, "likes": likes, "length": length}))
}

fn route(data: &mut Value, request: &http::Request<Bytes>, quirk: &str) -> Answer {
    let id = request.uri().query().and_then(|it| it.strip_prefix("id=")?.parse::<i64>().ok());
    let who = request
        .headers()
        .get("authorization")
        .and_then(|it| it.to_str().ok()?.strip_prefix("Bearer t")?.parse::<i64>().ok());
    let mut follows: Vec<(Option<i64>, i64)> =
        serde_json::from_value(data["follows"].clone()).unwrap_or_default();
    match (request.method().as_str(), request.uri().path(), id) {
        (_, "/health", _) => {}
        (_, "/reset", _) => (*data, follows) = (Value::Null, Vec::new()),
        (_, "/rooms", _) => return (200, json!([ROOM])),
        (_, "/users", _) => {
            data["users"] = (data["users"].as_i64().unwrap_or(0) + 1).into();
            return (201, json!({"id": data["users"], "token": format!("t{}", data["users"])}));
        }
        ("GET", "/follows", _) => {
            return (200, follows.iter().filter(|it| it.0 == who).map(|it| it.1).collect());
        }
        ("PUT", "/follows", Some(id)) => {
            follows.extend((!follows.contains(&(who, id))).then_some((who, id)))
        }
        ("DELETE", "/follows", Some(id)) => {
            let is_mine = follows.contains(&(who, id));
            follows.retain(|it| {
                it.1 != id || (it.0 != who && !(is_mine && quirk == "unfollows_for_all"))
            });
        }
        ("POST", "/posts", _) => {
            return post(data, &serde_json::from_slice(request.body()).unwrap_or_default(), quirk);
        }
        (_, _, None) => return (400, json!({})),
        ("DELETE", _, Some(id)) if quirk == "ids_in_32_bits" && i32::try_from(id).is_err() => {
            return (500, json!({}));
        }
        (_, _, Some(id)) if data["posts"][id.to_string()].is_null() => return (404, json!({})),
        ("GET", _, Some(id)) => return (200, json!({"words": data["posts"][id.to_string()]})),
        (_, _, Some(id)) => data["posts"][id.to_string()] = Value::Null,
    }
    data["follows"] = json!(follows);
    (200, json!({}))
}

#[async_trait]
impl Program for Social {
    async fn serve(
        &self,
        process: &Process,
        request: &http::Request<Bytes>,
    ) -> Result<Answer, Disconnected> {
        let mut answer = (500, Value::Null);
        process
            .connect()?
            .write(|data| answer = route(data, request, process.variable("QUIRK")))
            .await?;
        Ok(answer)
    }
}

fn social() -> Scratch {
    let scratch = counter();
    scratch.write("verifier/public/openapi.yaml", API);
    scratch.write(CLAIMS, PROMISES);
    scratch.write(MODEL, RULES);
    scratch.write(DEFECTS, "format: 1\nqualification: mutants\n");
    scratch
}

fn with<'a>(scratch: &'a Scratch, quirk: &str) -> Trial<'a> {
    Trial::new(scratch, quirk).on(&Simulation::new(Social, 0))
}

#[test]
fn made_callers_seeded_rows_and_reused_ids_pass() {
    with(&social(), "").run().ends_in(Pass);
}

#[test]
fn each_defect_inside_a_branch_fails_its_own_claim() {
    let scratch = social();
    for (quirk, claim) in [
        ("unfollows_for_all", "WRITES"),
        ("checks_the_first_room", "WRITES"),
        ("cuts_the_bound", "WRITES"),
        ("chokes_on_nul", "WRITES"),
        ("ids_in_32_bits", "FORM"),
        ("counts_bytes", "LENGTH"),
        ("trusts_the_items", "FORM"),
        ("takes_likes", "FORM"),
    ] {
        let run = with(&scratch, quirk).run().ends_in(Fail);
        assert!(run.claims("FAIL").contains(&claim), "{quirk}: {}", run.terminal);
    }
}

#[test]
fn a_minor_part_that_is_wrong_ends_no_play() {
    let scratch = social();
    scratch.replace(CLAIMS, "LENGTH, severity: major", "LENGTH, severity: minor");
    assert_eq!(with(&scratch, "counts_bytes").run().ends_in(Pass).claims("FAIL"), ["LENGTH"]);
}

#[test]
fn a_part_of_the_plan_can_fail_and_cannot_pass() {
    let scratch = social();
    let only = |name: &str| {
        let names: &'static [String] = vec![name.to_owned()].leak();
        with(&scratch, "unfollows_for_all")
            .run_with(|options| Options { selection: Selection::Only(&[], names), ..options })
    };
    only("unfollow").ends_in(Fail);
    only("rooms").ends_in(NoVerdict).says("only a part was played");
}

#[test]
fn a_write_to_every_row_survives_as_a_mutant_where_nothing_shows_the_rows() {
    let survives = |scratch: &Scratch| {
        let verifier = load(scratch);
        let report =
            mutate::run(&verifier, &Plan::new(&verifier, &verifier.feedback).unwrap()).unwrap();
        report.survivors.iter().any(|it| it.change == "every row of s.follows")
    };
    let scratch = social();
    assert!(!survives(&scratch));
    scratch.replace(MODEL, "operation(followed, who = USER)", "");
    assert!(survives(&scratch));
}

#[test]
fn listed_values_get_the_published_bounds_unless_they_are_the_only_ones() {
    for (domain, quirk, verdict) in [
        ("['hi']", "cuts_the_bound", Fail),
        ("only('hi')", "cuts_the_bound", Pass),
        ("['hi']", "chokes_on_nul", Pass),
        ("examples('hi')", "cuts_the_bound", Fail),
        ("examples('hi')", "chokes_on_nul", Fail),
    ] {
        let scratch = social();
        scratch.replace(MODEL, "operation(post, ", &format!("operation(post, words = {domain}, "));
        with(&scratch, quirk).run().ends_in(verdict);
    }
}

/// Lists five equal items in numbered pages of two, and has a label that a PATCH renames.
struct Shelf;

#[async_trait]
impl Program for Shelf {
    async fn serve(
        &self,
        process: &Process,
        request: &http::Request<Bytes>,
    ) -> Result<Answer, Disconnected> {
        let page = request.uri().query().and_then(|it| it.strip_prefix("page=")?.parse().ok());
        let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        Ok(match (request.uri().path().strip_prefix("/labels/"), page.unwrap_or(1)) {
            (Some(old), _) if process.variable("QUIRK") == "keeps_the_name" => (200, json!(old)),
            (Some(_), _) => (200, body["name"].clone()),
            (None, page @ 1..=3) => (200, json!({"total": 5, "items": vec![1; 2 - page / 3]})),
            (None, _) => (500, json!({})),
        })
    }
}

#[test]
fn pages_end_at_their_total_and_a_path_and_a_body_may_share_a_name() {
    let scratch = social();
    let api = API.split("  /rooms:").next().unwrap().to_owned()
        + "  /items: {get: {operationId: items, parameters: [{name: page, in: query, schema: {type: integer}}], responses: *any}}
  /labels/{name}:
    patch:
      operationId: rename
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      requestBody: {content: {application/json: {schema: {type: object, properties: {name: {type: string}}}}}}
      responses: *any
";
    let model = "
def start(): return 0
def items(s): return expect('READS', 200, {'items': [1] * 5})
def rename(s, path_name, body_name): return expect('WRITES', 200, body_name)
operation(items)
operation(rename, path_name = only('old'), body_name = only('new'))
";
    scratch.write("verifier/public/openapi.yaml", &api);
    scratch.write(MODEL, model);
    scratch.write(CLAIMS, PROMISES.split("  - {id: LENGTH").next().unwrap());
    scratch.append(DEPLOYMENT, "pages: {items: {items: /items, number: page, total: /total}}\n");
    let run = |quirk| Trial::new(&scratch, quirk).on(&Simulation::new(Shelf, 0)).run();
    run("").ends_in(Pass);
    assert_eq!(run("keeps_the_name").ends_in(Fail).claims("FAIL"), ["WRITES"]);
}
