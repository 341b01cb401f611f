//! Private notebooks with notes. It has the contract of `tests/integration/fixtures/notebooks`, which has no model.

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::{Value, json};

use crate::database::Disconnected;
use crate::program::{Answer, Process, Program};

const FIELDS: [&str; 3] = ["text", "color", "stars"];

/// The notebooks. They are correct, unless the variable `QUIRK` names a way to misbehave. Like many sound apps
/// they count a note's views, trim its text, answer 400 past the last page, and use a deleted note's id again.
pub struct Notebooks;

/// One request, and the data as it was when the request read it.
struct Visit<'a> {
    request: &'a http::Request<Bytes>,
    quirk: &'a str,
    owner: &'a str,
    body: Value,
    books: Vec<Value>,
    notes: Vec<Value>,
}

#[async_trait]
impl Program for Notebooks {
    async fn serve(
        &self,
        process: &Process,
        request: &http::Request<Bytes>,
    ) -> Result<Answer, Disconnected> {
        let is_owner = |it: &&str| {
            request
                .headers()
                .get("authorization")
                .is_some_and(|own| *own == format!("Bearer {}", process.variable(it)))
        };
        let Some(owner) = ["ANN", "BOB"].into_iter().find(is_owner) else {
            return Ok((if request.uri() == "/health" { 200 } else { 401 }, json!({})));
        };
        let (mut database, quirk) = (process.connect()?, process.variable("QUIRK"));
        if quirk != "takes_no_lock" {
            database.begin().await?;
        }
        let data = database.read().await?;
        let [books, notes] =
            ["books", "notes"].map(|it| data[it].as_array().cloned().unwrap_or_default());
        let body = serde_json::from_slice(request.body()).unwrap_or_default();
        let mut visit = Visit { request, quirk, owner, body, books, notes };
        let answer = visit.route().unwrap_or((404, json!({})));
        database.write(move |it| *it = json!({"books": visit.books, "notes": visit.notes})).await?;
        database.commit().await?;
        Ok(answer)
    }
}

fn next_id(rows: &[Value]) -> i64 {
    1 + rows.iter().filter_map(|it| it["id"].as_i64()).max().unwrap_or(0)
}

impl Visit<'_> {
    fn route(&mut self) -> Option<Answer> {
        let (method, path) = (self.request.method().as_str(), self.request.uri().path());
        let ids: Vec<i64> =
            path.split('/').skip(2).step_by(2).map(|it| it.parse().ok()).collect::<Option<_>>()?;
        let is_own = |it: &&Value| it["owner"] == self.owner;
        let Some(book) = ids.first().copied() else {
            let listed =
                self.books.iter().filter(|it| is_own(it) || self.quirk == "lists_all_books");
            return Some(if method == "GET" {
                (200, listed.cloned().collect())
            } else {
                self.create_book()
            });
        };
        self.books
            .iter()
            .find(|it| it["id"] == book && (is_own(it) || self.quirk == "any_book"))?;
        let Some(id) = ids.get(1) else {
            return Some(if method == "GET" { self.list(book) } else { self.create_note(book) });
        };
        let at = self
            .notes
            .iter()
            .position(|it| it["id"] == *id && (it["book"] == book || self.quirk == "any_note"));
        match (method, at) {
            ("DELETE", None) if self.quirk == "deletes_a_neighbour" => {
                self.notes.pop().map(|_| (404, json!({})))
            }
            ("DELETE", _) if self.quirk == "never_deletes" => at.map(|_| (204, Value::Null)),
            ("DELETE", _) => Some((204, self.notes.remove(at?))),
            ("PATCH" | "PUT", _) => Some(self.edit(at?)),
            _ => {
                let note = &mut self.notes[at?];
                note["views"] =
                    json!(note["views"].as_i64()? + i64::from(self.quirk != "never_deletes"));
                Some((200, note.clone()))
            }
        }
    }

    fn create_book(&mut self) -> Answer {
        let book =
            json!({"id": next_id(&self.books), "owner": self.owner, "title": self.body["title"]});
        if self.quirk == "refuses_books" || self.books.iter().any(|it| it["title"] == book["title"])
        {
            return (409, json!({"error": "taken"}));
        } else if self.quirk == "crashes_on_nul"
            && book["title"].as_str().is_some_and(|it| it.contains('\0'))
        {
            return (500, json!({}));
        }
        self.books.push(book.clone());
        (201, book)
    }

    fn create_note(&mut self, book: i64) -> Answer {
        let key =
            json!(self.request.headers().get("idempotency-key").and_then(|it| it.to_str().ok()));
        let earlier =
            self.notes.iter().find(|it| !key.is_null() && it["key"] == key && it["book"] == book);
        if let Some(note) = earlier.filter(|_| self.quirk != "ignores_keys") {
            return (201, note.clone());
        }
        let mut note =
            json!({"id": next_id(&self.notes), "book": book, "key": key, "views": 0, "rank": 0});
        FIELDS.iter().for_each(|it| note[it] = self.body[it].clone());
        note["text"] = json!(note["text"].as_str().map(str::trim));
        self.notes.push(note.clone());
        (201, note)
    }

    fn edit(&mut self, at: usize) -> Answer {
        let mut note = self.notes[at].clone();
        for field in FIELDS.into_iter().chain((self.quirk == "takes_rank").then_some("rank")) {
            if !self.body[field].is_null() || self.quirk == "clears_the_rest" {
                note[field] = self.body[field].clone();
            }
        }
        if self.quirk == "put_appends" && self.request.method() == "PUT" {
            note["text"] = json!(format!("{}+", self.notes[at]["text"].as_str().unwrap_or("")));
        }
        if self.quirk != "forgets_edits" {
            self.notes[at] = note.clone();
        }
        (200, note)
    }

    fn list(&self, book: i64) -> Answer {
        let pairs = self
            .request
            .uri()
            .query()
            .into_iter()
            .flat_map(|it| it.split('&'))
            .filter_map(|it| it.split_once('='));
        let number = |name: &str| {
            pairs.clone().find(|it| it.0 == name).and_then(|it| it.1.parse::<usize>().ok())
        };
        let filters = pairs
            .clone()
            .filter(|it| FIELDS.contains(&it.0))
            .take(if self.quirk == "one_filter" { 1 } else { 2 });
        let fits = |note: &&Value| {
            note["book"] == book
                && filters.clone().all(|(name, it)| note[name].to_string().trim_matches('"') == it)
        };
        let mut all: Vec<_> = self.notes.iter().filter(fits).cloned().collect();
        if self.quirk == "stale_list" {
            all.iter_mut().for_each(|it| it["text"] = json!("old"));
        }
        let offset = number("offset").map_or(0, |it| it + usize::from(self.quirk == "skips_a_row"));
        match all.get(offset..) {
            Some(rest) => {
                (200, json!({"items": rest[..rest.len().min(number("limit").unwrap_or(20))]}))
            }
            None => (400, json!({})),
        }
    }
}
