//! Which claim a failure is blamed on, which failures share a card, and what a card shows.

use async_trait::async_trait;
use blindgate_simulator::{Answer, Disconnected, Process, Program};
use bytes::Bytes;
use serde_json::{Value, json};

use super::harness::*;
use crate::options::AFTER_A_FAILURE;

const API: &str = "
openapi: 3.1.0
x-any: &any {default: {description: Any.}}
x-id: &id {name: id, in: query, required: true, schema: {type: integer}}
x-text: &text {name: text, in: query, required: true, schema: {type: string}}
paths:
  /reset: {post: {operationId: reset, responses: *any}}
  /health: {get: {operationId: health, responses: *any}}
  /posts:
    get: {operationId: get_post, parameters: [*id], responses: *any}
    post: {operationId: post, parameters: [*text], responses: *any}
    put: {operationId: edit, parameters: [*id, *text], responses: *any}
  /feed:
    get:
      operationId: feed
      parameters: [{name: limit, in: query, schema: {type: integer}}, {name: offset, in: query, schema: {type: integer}}]
      responses: *any
";

const RULES: &str = r#"
def start():
    return record(posts = {})

def post(s, text):
    id = fresh("post")
    s.posts[id] = text
    return expect("POSTS", 201, {"id": id})

def edit(s, id, text):
    if id not in s.posts:
        return expect("EDITS", 404)
    s.posts[id] = text
    return expect("EDITS", 200)

def get_post(s, id):
    return expect("POSTS", 200, {"text": s.posts[id]}) if id in s.posts else expect("POSTS", 404)

def feed(s):
    return expect("FEED", 200, {"items": [{"id": id, "text": s.posts[id]} for id in reversed(s.posts.keys())]})

ESSAY = "-".join([str(n) for n in range(100)])
operation(post, text = only("hi", ESSAY))
operation(edit, id = ref("post"), text = only("hi", ESSAY))
operation(get_post, id = ref("post"))
operation(feed)
"#;

const PROMISES: &str = "
format: 1
claims:
  - {id: BOOT, severity: critical, promise: It starts., checks: [boot]}
  - {id: POSTS, severity: major, promise: A post reads as it was written.}
  - {id: EDITS, severity: major, promise: An edit replaces the text.}
  - {id: FEED, severity: major, promise: 'The feed has all posts, the newest first.'}
";

/// Its data is the list of the posts' texts, and an id is a place in that list.
struct Blog;

fn route(data: &mut Value, request: &http::Request<Bytes>, quirks: &str) -> Answer {
    let has = |quirk| quirks.split(',').any(|it| it == quirk);
    let argument = |name: &str| {
        let mut pairs = request.uri().query()?.split('&').filter_map(|it| it.split_once('='));
        pairs.find(|(key, _)| *key == name).map(|(_, value)| value.replace("%2D", "-"))
    };
    let number = |name| argument(name).and_then(|it| it.parse::<usize>().ok());
    let mut posts: Vec<String> = serde_json::from_value(data.clone()).unwrap_or_default();
    let (text, id) =
        (argument("text").unwrap_or_default(), number("id").filter(|it| *it < posts.len()));
    let answer = match (request.method().as_str(), request.uri().path(), id) {
        (_, "/health", _) => (200, json!({})),
        (_, "/reset", _) => {
            posts.clear();
            (200, json!({}))
        }
        (_, "/feed", _) => {
            let shown =
                |text: &String| if has("feed_shouts") { text.to_uppercase() } else { text.clone() };
            let mut items: Vec<_> = posts
                .iter()
                .enumerate()
                .map(|(id, it)| json!({"id": id, "text": shown(it)}))
                .collect();
            if !has("feed_oldest_first") {
                items.reverse();
            }
            let page = items
                .into_iter()
                .skip(number("offset").unwrap_or(0))
                .take(number("limit").unwrap_or(20));
            (200, json!({"items": page.collect::<Vec<_>>()}))
        }
        ("POST", ..) => {
            posts.push(if has("cuts_long_posts") {
                text.chars().take(280).collect()
            } else {
                text
            });
            (201, json!({"id": posts.len() - 1}))
        }
        (_, _, None) => (
            if has("edits_the_unknown") && request.method() == "PUT" { 200 } else { 404 },
            json!({}),
        ),
        ("GET", _, Some(id)) => (200, json!({"text": posts[id]})),
        (_, _, Some(id)) => {
            if !has("loses_edits") {
                posts[id] = text;
            }
            (200, json!({}))
        }
    };
    *data = json!(posts);
    answer
}

#[async_trait]
impl Program for Blog {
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

fn blog() -> Scratch {
    let scratch = counter();
    scratch.write("verifier/public/openapi.yaml", API);
    scratch.write(CLAIMS, PROMISES);
    scratch.write(MODEL, RULES);
    scratch.write(DEFECTS, "format: 1\nqualification: mutants\n");
    scratch
        .append(DEPLOYMENT, "pages: {feed: {items: /items, offset: offset, with: {limit: 1}}}\n");
    scratch
}

fn with<'a>(scratch: &'a Scratch, quirks: &str) -> Trial<'a> {
    Trial::new(scratch, quirks).on(&Simulation::new(Blog, 0))
}

fn failing(scratch: &Scratch, quirks: &str) -> Judged {
    with(scratch, quirks).run_to_the_stages_end().ends_in(Fail)
}

#[test]
fn a_wrong_feed_fails_the_feeds_claim_on_one_card_whichever_write_came_before() {
    let scratch = blog();
    with(&scratch, "").run().ends_in(Pass);
    for quirk in ["feed_oldest_first", "feed_shouts"] {
        let run = failing(&scratch, quirk);
        assert_eq!(
            (run.claims("FAIL"), items(&run.evidence["cards"]).len()),
            (vec!["FEED"], 1),
            "{}",
            run.terminal
        );
    }
}

#[test]
fn a_lost_write_fails_the_writes_claim_and_the_reads_that_show_it_do_not_pass() {
    let run = failing(&blog(), "loses_edits");
    assert_eq!(run.evidence["cards"][0]["claim_id"], "EDITS", "{}", run.terminal);
    assert_eq!(items(&run.evidence["cards"]).len(), 1, "{}", run.terminal);
    assert!(!run.claims("PASS").contains(&"FEED"), "{}", run.terminal);
}

#[test]
fn where_only_one_read_shows_a_write_wrongly_both_claims_fail_on_one_card() {
    let scratch = blog();
    scratch.replace(MODEL, "operation(get_post, id = ref(\"post\"))\n", "");
    scratch.replace(MODEL, "expect(\"POSTS\", 200, {\"text\": s.posts[id]}) if id in s.posts else expect(\"POSTS\", 404)", "None");
    let run = failing(&scratch, "feed_oldest_first");
    assert!(["FEED", "POSTS"].iter().all(|it| run.claims("FAIL").contains(it)), "{}", run.terminal);
    assert_eq!(items(&run.evidence["cards"]).len(), 1, "{}", run.terminal);
    run.says("  also      ");
}

#[test]
fn two_faults_get_two_cards() {
    let run = failing(&blog(), "feed_oldest_first,edits_the_unknown");
    let mut claims: Vec<_> =
        items(&run.evidence["cards"]).iter().map(|it| it["claim_id"].as_str().unwrap()).collect();
    claims.sort_unstable();
    assert_eq!(claims, ["EDITS", "FEED"], "{}", run.terminal);
}

#[test]
fn a_card_has_whole_arguments_and_shows_a_long_text_where_it_differs() {
    let essay = (0..100).map(|it| it.to_string()).collect::<Vec<_>>().join("-");
    let run = failing(&blog(), "cuts_long_posts").says(&format!("post(text=\"{essay}\")"));
    let card = &run.evidence["cards"][0];
    let shown = ["expected", "observed"].map(|it| card[it].as_str().unwrap());
    assert!(shown[0].contains("-96-97-98-99\"") && shown[1].contains("-95-96\""), "{card}");
}

#[test]
fn a_card_and_its_replay_show_the_request_for_each_page() {
    let scratch = blog();
    let run =
        failing(&scratch, "feed_oldest_first").says("feed(limit=1), with each next page by offset");
    let replay = with(&scratch, "feed_oldest_first").replay(&run.evidence["replays"][0]);
    for shown in ["/feed?limit=1'", "/feed?limit=1&offset=1'", "STILL FAILS"] {
        assert!(replay.contains(shown), "{shown}: {replay}");
    }
}

#[test]
fn a_failing_round_ends_soon_and_says_what_it_left() {
    let scratch = blog();
    let [soon, whole] = [with(&scratch, "edits_the_unknown"), with(&scratch, "edits_the_unknown")];
    let run = soon.run().ends_in(Fail).says("Not checked: the rest of the plan");
    assert!(run.claims("INCONCLUSIVE").contains(&"FEED"), "{}", run.terminal);
    whole.run_to_the_stages_end().ends_in(Fail).never_shows("the rest of the plan");
    let [soon, whole] = [soon, whole].map(|it| it.simulation.requests().len() as u64);
    assert!(soon < 2 * AFTER_A_FAILURE && soon < whole, "{soon} and {whole}");
}
