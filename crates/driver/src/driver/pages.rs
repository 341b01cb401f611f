//! Reads a list to its last page, so that the model can speak of the whole.

use blindgate_base::failure::Halt;
use blindgate_contract::history::Reply;
use blindgate_contract::pattern::Ids;
use blindgate_contract::step::Ask;
use blindgate_contract::term::Term;
use blindgate_contract::{Body, Location, Pages, Response, Turn};
use itertools::Itertools;
use serde_json::Value;
use url::{Position, Url};

use super::login::value_at;
use super::{Client, Wire};

/// The names that a parameter for the size of a page goes by.
const SIZES: [&str; 7] = ["limit", "size", "page_size", "pagesize", "per_page", "perpage", "take"];
const MAX_PAGES: usize = 1000;
const TOO_MANY: &str = "a list is longer than the gate's limit of 1,000 pages";

/// The URL that a `Link` header gives as `next`.
pub(super) fn next_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').skip(1).filter_map(|link| link.split_once('>'));
    let is_next = |parameter: &str| {
        let relations =
            parameter.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("rel"));
        relations.is_some_and(|(_, all)| {
            all.split(['"', ' ', ',']).any(|it| it.eq_ignore_ascii_case("next"))
        })
    };
    links.find(|(_, parameters)| parameters.split(';').any(is_next)).map(|(url, _)| url)
}

/// The request for each page of a list, with its reply in words.
pub(super) type Pagination = Vec<(Wire, String)>;

/// The first page with the items of all, or else the first reply that is no page.
pub(super) async fn read_all(
    client: &Client<'_>,
    ask: &Ask,
    ids: &Ids,
    pages: &Pages,
) -> Result<Reply, Halt> {
    let mut sent = client.pages_read.borrow().is_some().then(Vec::new);
    let reply = turn_pages(client, ask, ids, pages, &mut sent).await;
    if let Some((kept, sent)) = client.pages_read.borrow_mut().as_mut().zip(sent) {
        kept.push((ask.clone(), sent));
    }
    reply
}

async fn turn_pages(
    client: &Client<'_>,
    ask: &Ask,
    ids: &Ids,
    pages: &Pages,
    sent: &mut Option<Pagination>,
) -> Result<Reply, Halt> {
    let (mut call, mut target, mut items) = (pages.first_page(&ask.call), None, Vec::new());
    let is_counted = matches!(pages.turn(), Turn::Offset(_) | Turn::Number { .. });
    let size = call
        .arguments
        .iter()
        .filter(|(key, _)| SIZES.contains(&key.as_str()))
        .find_map(|(_, it)| it.as_plain()?.as_u64());
    let mut size = size.map(|it| it as usize);
    let (mut first, mut bodies) = (None::<Response>, Vec::new());
    while bodies.len() < MAX_PAGES {
        let mut wire = client.wire(&call, ids)?;
        wire.target = target.take().unwrap_or(wire.target);
        let here = wire.target.clone();
        let reply = client.exchange(ask, wire.clone(), None).await?;
        if let Some(sent) = sent {
            sent.push((wire, reply.to_string()));
        }
        let response = match reply {
            Reply::Answer(response) if response.status < 300 && response.json().is_some() => {
                response
            }
            // Some apps refuse a page beyond the last. If it was not beyond, the model misses its items.
            Reply::Answer(it)
                if (400..500).contains(&it.status) && is_counted && first.is_some() =>
            {
                return Ok(joined(first, bodies, pages, items));
            }
            other => return Ok(other),
        };
        let body = response.json().cloned().unwrap_or_default();
        let more =
            body.pointer(&pages.items).and_then(Value::as_array).cloned().unwrap_or_default();
        // Others answer with the last page again. With a total, no page beyond it is asked for.
        let is_repeat = bodies.last().and_then(|it: &Value| it.pointer(&pages.items)?.as_array())
            == Some(&more);
        if is_repeat && pages.total.is_none() && matches!(pages.turn(), Turn::Number { .. }) {
            return Ok(joined(first, bodies, pages, items));
        }
        let is_full = !more.is_empty() && more.len() >= *size.get_or_insert(more.len());
        let before = items.len();
        items.extend(more);
        bodies.push(body);
        let told = |place| {
            value_at(&response, place)
                .filter(|it| it.is_number() || it.as_str().is_some_and(|it| !it.is_empty()))
        };
        let total = pages
            .total
            .as_deref()
            .and_then(told)
            .and_then(|it| it.as_u64().or_else(|| it.as_str()?.parse().ok()));
        let has_more =
            total.map_or(is_full, |total| items.len() > before && (items.len() as u64) < total);
        let argument = match pages.turn() {
            Turn::Link(place) => {
                target = told(place)
                    .and_then(|it| target_of(client, (ask, ids), &here, place, it.as_str()?));
                None
            }
            Turn::Cursor { place, parameter } => told(place).map(|cursor| (parameter, cursor)),
            Turn::Offset(parameter) => has_more.then(|| (parameter, items.len().into())),
            Turn::Number { parameter, first } => {
                has_more.then(|| (parameter, (first + bodies.len()).into()))
            }
        };
        first.get_or_insert(response);
        match argument {
            Some((key, value)) => call.arguments.set(key, Some(Term::Plain(value))),
            None if target.is_none() => return Ok(joined(first, bodies, pages, items)),
            None => {}
        }
    }
    Ok(match bodies.iter().map(|it| it.pointer(&pages.items)).all_unique() {
        true => Reply::OverLimit { status: first.map_or(200, |it| it.status), limit: TOO_MANY },
        false => Reply::Garbage(format!(
            "a list that repeats itself, and has no end within {MAX_PAGES} pages"
        )),
    })
}

/// Only the path and the query of a link count, so it cannot lead the gate to another host.
fn target_of(
    client: &Client<'_>,
    (ask, ids): (&Ask, &Ids),
    here: &str,
    place: &str,
    told: &str,
) -> Option<String> {
    let link = if place.eq_ignore_ascii_case("link") { next_link(told)? } else { told };
    let mut url = Url::parse(&format!("http://app{here}")).ok()?.join(link).ok()?;
    for (location, name, text) in
        client.identities.credentials(client.contract, &ask.call, ids).parts
    {
        if location == Location::Query && url.query_pairs().all(|(own, _)| own != name) {
            url.query_pairs_mut().append_pair(&name, &text);
        }
    }
    let target = &url[Position::BeforePath..Position::AfterQuery];
    Some(target.to_owned()).filter(|it| it.starts_with('/') && it.parse::<http::Uri>().is_ok())
}

fn joined(first: Option<Response>, bodies: Vec<Value>, pages: &Pages, items: Vec<Value>) -> Reply {
    let Some(mut first) = first else { return Reply::Lost };
    if let Body::Json(body) = &mut first.body
        && let Some(list) = body.pointer_mut(&pages.items).filter(|it| it.is_array())
    {
        *list = items.into();
    }
    Reply::Answer(Response { pages: bodies, ..first })
}

#[cfg(test)]
mod tests {
    use super::next_link;

    #[test]
    fn the_next_link_is_found_among_others() {
        assert_eq!(
            next_link(r#"</a?p=1>; rel="prev", </a?p=3,4>; title=x; REL="last next""#),
            Some("/a?p=3,4")
        );
        assert_eq!(next_link("</a>; rel=next, </b>; rel=last"), Some("/a"));
        assert_eq!(next_link(r#"</next>; rel="prev"; title="next""#), None);
    }

    #[test]
    fn fuzz_causes_no_panic() {
        blindgate_testkit::fuzz::survives(r#"</a>; rel="prev", </b>; rel="next""#, |text| {
            next_link(text).is_some()
        });
    }
}
