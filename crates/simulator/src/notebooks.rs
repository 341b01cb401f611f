//! Private notebooks with notes. It has the contract of `tests/integration/fixtures/notebooks`, which has no model.

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::{Value, json};

use crate::database::Disconnected;
use crate::program::{Answer, Process, Program};

const FIELDS: [&str; 4] = ["text", "color", "stars", "day"];

/// The notebooks. They are correct, unless the variable `QUIRK` names a way to misbehave. Like many sound apps
/// they count a note's views, trim its text, answer 400 past the last page, and use a deleted note's id again. Each
/// book has a random number.
pub struct Notebooks;

/// One request, and the data as it was when the request read it.
struct Visit<'a> {
    request: &'a http::Request<Bytes>,
    quirk: &'a str,
    owner: &'a str,
    /// A random number, which a new book gets.
    nonce: u32,
    /// The milliseconds since the deployment was made.
    now: u64,
    body: Value,
    books: Vec<Value>,
    notes: Vec<Value>,
}

#[async_trait]
impl Program for Notebooks {
    async fn start(&self, process: &Process) -> Result<(), Disconnected> {
        if process.variable("QUIRK") == "forgets_at_start" {
            process.connect()?.write(|it| *it = json!({})).await?;
        }
        Ok(())
    }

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
        if quirk == "never_recovers" && process.has_met_a_fault() {
            return Err(Disconnected);
        }
        let nonce = (0..30).fold(0, |all, _| 2 * all + u32::from(process.once_in(2)));
        if quirk != "takes_no_lock" {
            database.begin().await?;
        }
        let data = database.read().await?;
        let [books, notes] =
            ["books", "notes"].map(|it| data[it].as_array().cloned().unwrap_or_default());
        let body = serde_json::from_slice(request.body()).unwrap_or_default();
        let mut visit = Visit {
            request,
            quirk,
            owner,
            nonce,
            now: process.age().as_millis() as u64,
            body,
            books,
            notes,
        };
        let answer = visit.route().unwrap_or((404, json!({})));
        let Visit { books, notes, .. } = visit;
        database.write(move |it| it["notes"] = notes.into()).await?;
        if quirk == "two_commits" && request.method() == "POST" {
            database.commit().await?;
            database.begin().await?;
        }
        database.write(move |it| it["books"] = books.into()).await?;
        match database.commit().await {
            Err(lost) if quirk != "ignores_lost_commit" || request.method() == "GET" => Err(lost),
            _ => Ok(answer),
        }
    }
}

impl Visit<'_> {
    fn next_id(&self, rows: &[Value]) -> i64 {
        let step = if self.quirk == "other_ids" { 70 } else { 1 };
        step + rows.iter().filter_map(|it| it["id"].as_i64()).max().unwrap_or(0)
    }

    fn parameters(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.request
            .uri()
            .query()
            .into_iter()
            .flat_map(|it| it.split('&'))
            .filter_map(|it| it.split_once('='))
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters().find(|it| it.0 == name).map(|it| it.1)
    }

    fn number(&self, name: &str) -> Option<usize> {
        self.parameter(name)?.trim_start_matches('c').parse().ok()
    }

    /// The newest book comes first. A cursor names the last book of its page.
    fn list_books(&self) -> Answer {
        let all = self
            .books
            .iter()
            .rev()
            .filter(|it| it["owner"] == self.owner || self.quirk == "lists_all_books");
        let (cursor, limit) = (self.number("cursor"), self.number("limit").unwrap_or(20));
        let place = |(index, book): &(usize, &Value)| match self.quirk {
            "counts_pages" => 1000 - *index,
            _ => book["id"].as_u64().unwrap_or(0) as usize,
        };
        let rest: Vec<_> =
            all.enumerate().filter(|it| cursor.is_none_or(|cursor| place(it) < cursor)).collect();
        let next = rest.get(limit).map(|_| format!("c{}", place(&rest[limit - 1])));
        // With this quirk, a cursor loses an item once there is a sixth book.
        let is_void =
            self.quirk == "skips_after_a_write" && cursor.is_some() && self.books.len() > 5;
        let mut items: Vec<_> =
            rest.iter().skip(is_void.into()).take(limit).map(|it| it.1.clone()).collect();
        if self.quirk == "ripens" {
            items.iter_mut().for_each(|it| {
                it["ripe"] = json!(it["created_at"].as_u64() < Some(self.now.saturating_sub(1400)))
            });
        }
        (200, json!({"items": items, "next_cursor": next}))
    }

    fn route(&mut self) -> Option<Answer> {
        let (method, path) = (self.request.method().as_str(), self.request.uri().path());
        let ids: Vec<i64> =
            path.split('/').skip(2).step_by(2).map(|it| it.parse().ok()).collect::<Option<_>>()?;
        let is_own = |it: &&Value| it["owner"] == self.owner;
        let Some(book) = ids.first().copied() else {
            return Some(if method == "GET" { self.list_books() } else { self.create_book() });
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
            ("GET", _) if self.quirk == "read_burns" => Some((200, self.notes.remove(at?))),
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
        let book = json!({"id": self.next_id(&self.books), "owner": self.owner, "title": self.body["title"], "nonce": self.nonce, "notes": 0});
        if self.quirk == "refuses_books" || self.books.iter().any(|it| it["title"] == book["title"])
        {
            return (409, json!({"error": "taken"}));
        } else if self.quirk == "crashes_on_nul"
            && book["title"].as_str().is_some_and(|it| it.contains('\0'))
        {
            return (500, json!({}));
        } else if self.quirk == "fears_quotes"
            && book["title"].as_str().is_some_and(|it| it.contains('\''))
        {
            return (422, json!({}));
        }
        let mut row = book.clone();
        if self.quirk == "ripens" {
            row["created_at"] = self.now.into();
        }
        self.books.push(row);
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
        let mut note = json!({"id": self.next_id(&self.notes), "book": book, "key": key, "views": 0, "rank": 0, "etag": "0"});
        FIELDS.iter().for_each(|it| note[it] = self.body[it].clone());
        note["text"] = json!(note["text"].as_str().map(str::trim));
        match self.quirk {
            "keeps_spaces" => note["text"] = self.body["text"].clone(),
            "random_rank" => note["rank"] = self.nonce.into(),
            _ => {}
        }
        if let Some(book) = self.books.iter_mut().find(|it| it["id"] == book) {
            book["notes"] = json!(book["notes"].as_i64().map(|it| it + 1));
        }
        self.notes.push(note.clone());
        (201, note)
    }

    fn edit(&mut self, at: usize) -> Answer {
        let mut note = self.notes[at].clone();
        let wanted = self.request.headers().get("if-match").and_then(|it| it.to_str().ok());
        if wanted.is_some_and(|it| note["etag"] != it) && self.quirk != "ignores_etags" {
            return (412, json!({}));
        }
        for field in FIELDS.into_iter().chain((self.quirk == "takes_rank").then_some("rank")) {
            if !self.body[field].is_null() || self.quirk == "clears_the_rest" {
                note[field] = self.body[field].clone();
            }
        }
        if self.quirk == "put_appends" && self.request.method() == "PUT" {
            note["text"] = json!(format!("{}+", self.notes[at]["text"].as_str().unwrap_or("")));
        }
        note["etag"] = json!(format!("{}1", note["etag"].as_str().unwrap_or("")));
        if self.quirk != "forgets_edits" {
            self.notes[at] = note.clone();
        }
        (200, note)
    }

    fn list(&self, book: i64) -> Answer {
        let filters = self
            .parameters()
            .filter(|it| FIELDS.contains(&it.0))
            .take(if self.quirk == "one_filter" { 1 } else { 2 });
        let fits = |note: &&Value| {
            note["book"] == book
                && filters.clone().all(|(name, it)| note[name].to_string().trim_matches('"') == it)
        };
        let mut all: Vec<_> = self.notes.iter().filter(fits).cloned().collect();
        let (since, until) = (self.parameter("since"), self.parameter("until"));
        let until = until.filter(|_| self.quirk != "one_bound" || since.is_none());
        all.retain(|it| {
            it["day"].as_str() >= since && (until.is_none() || it["day"].as_str() <= until)
        });
        if self.quirk == "lists_wrong_ids" {
            all.iter_mut().for_each(|it| it["id"] = json!(it["id"].as_i64().map(|it| it + 1000)));
        } else if self.quirk == "stale_list" {
            all.iter_mut().for_each(|it| it["text"] = json!("old"));
        }
        if let Some(order) = self.parameter("sort") {
            let sign = if order == "-stars" && self.quirk != "only_ascends" { -1 } else { 1 };
            all.sort_by_key(|it| sign * it["stars"].as_i64().unwrap_or(0));
        }
        let offset =
            self.number("offset").map_or(0, |it| it + usize::from(self.quirk == "skips_a_row"));
        match all.get(offset..) {
            Some(rest) => {
                (200, json!({"items": rest[..rest.len().min(self.number("limit").unwrap_or(20))]}))
            }
            None => (400, json!({})),
        }
    }
}
