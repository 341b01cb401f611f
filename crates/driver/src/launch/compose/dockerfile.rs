//! Reads the little that the gate needs of a service's Dockerfile: the images and the ports that it names.

use std::io::Read;
use std::ops::Range;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::files::unescape;

const MAX_BYTES: usize = 1 << 20;

/// What a Dockerfile refers to.
#[derive(Debug, Default, PartialEq)]
pub struct Dockerfile {
    /// The images that it starts from or copies from, without a tag of `latest`.
    pub images: Vec<String>,
    pub exposed: Vec<u16>,
    text: String,
    /// Where the text names each of `images`.
    places: Vec<Range<usize>>,
}

/// An image's name without a tag of `latest`, which means the same.
pub fn plain_name(image: &str) -> &str {
    image.strip_suffix(":latest").unwrap_or(image)
}

impl Dockerfile {
    /// Reads the one of a `build` section that the guard has accepted.
    pub fn of(build: &Map<String, Value>) -> Self {
        let text = |key: &str| build.get(key)?.as_str().map(unescape);
        let file = || {
            let mut content = String::new();
            std::fs::File::open(text("dockerfile")?)
                .ok()?
                .take(MAX_BYTES as u64)
                .read_to_string(&mut content)
                .ok()?;
            Some(content).filter(|it| it.len() < MAX_BYTES)
        };
        let arguments = build.get("args").unwrap_or(&Value::Null);
        Self::parse(&text("dockerfile_inline").or_else(file).unwrap_or_default(), arguments)
    }

    /// The text with other names for those images that `new_name` has one for, if there are any.
    pub fn renamed<'a>(&self, new_name: impl Fn(&str) -> Option<&'a String>) -> Option<String> {
        let named = self.images.iter().zip(&self.places);
        let changes = named.filter_map(|(image, place)| Some((place.clone(), new_name(image)?)));
        let mut text = None;
        for (place, name) in changes.sorted_by_key(|(place, _)| place.start).rev() {
            text.get_or_insert_with(|| self.text.clone()).replace_range(place, name);
        }
        text
    }

    fn parse(text: &str, arguments: &Value) -> Self {
        let (mut found, mut stages) = (Self { text: text.into(), ..Self::default() }, Vec::new());
        let mut values: Vec<(&str, &str)> = Vec::new();
        for line in text.trim_start_matches('\u{feff}').lines() {
            let words: Vec<_> = line.split_whitespace().collect();
            let Some((instruction, rest)) = words.split_first() else { continue };
            let mut images: Vec<_> = rest
                .iter()
                .flat_map(|it| it.split(','))
                .filter_map(|it| it.trim_start_matches("--").strip_prefix("from="))
                .collect();
            let mut stage = None;
            match instruction.to_uppercase().as_str() {
                "ARG" => {
                    values.extend(rest.iter().take(100).filter(|_| stages.is_empty()).map(|it| {
                        let (name, usual) = it.split_once('=').unwrap_or((it, ""));
                        (name, arguments[name].as_str().unwrap_or(usual.trim_matches(['"', '\''])))
                    }))
                }
                "FROM" => {
                    let mut plain = rest.iter().filter(|it| !it.starts_with("--"));
                    images = plain.next().copied().into_iter().collect();
                    stage = Some(plain.nth(1).map_or(String::new(), |it| it.to_lowercase()));
                }
                "EXPOSE" => found.exposed.extend(
                    rest.iter().filter_map(|it| it.trim_end_matches("/tcp").parse::<u16>().ok()),
                ),
                _ => {}
            }
            for word in images {
                let (image, start) =
                    (filled(word, &values), word.as_ptr().addr() - text.as_ptr().addr());
                let place = start..start + word.len();
                if !stages.contains(&image) {
                    found.images.push(plain_name(&image).to_owned());
                    found.places.push(place);
                }
            }
            stages.extend(stage);
        }
        found
    }
}

/// `word` with the value of each `$NAME` or `${NAME}` in its place.
fn filled(word: &str, values: &[(&str, &str)]) -> String {
    let mut parts = word.splitn(10, '$');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        let part = part.trim_start_matches('{');
        let (name, rest) = part.split_at(
            part.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(part.len()),
        );
        let value = values.iter().rfind(|it| it.0 == name).map_or("", |it| it.1);
        text + value + rest.trim_start_matches('}')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "ARG BASE=shop-base\r\nARG TAG\nfrom --platform=linux ${BASE}:$TAG AS Build\n\
        FROM build\nCOPY --from=tools:latest /a /a\nCOPY --from=build /b /b\nEXPOSE 80 8000/tcp 53/udp";

    #[test]
    fn images_are_told_from_stages_and_get_their_arguments() {
        let found = Dockerfile::parse(GOOD, &serde_json::json!({"TAG": "2"}));
        assert_eq!(found.images, ["shop-base:2", "tools"]);
        assert_eq!(found.exposed, [80, 8000]);
        let ours = "ours".to_owned();
        let renamed = found.renamed(|_| Some(&ours)).unwrap();
        assert_eq!(renamed, GOOD.replace("${BASE}:$TAG", "ours").replace("tools:latest", "ours"));
        assert_eq!(found.renamed(|_| None), None);
    }

    #[test]
    fn fuzz_causes_no_panic() {
        blindgate_testkit::fuzz::survives(GOOD, |text| {
            let (found, name) = (Dockerfile::parse(text, &Value::Null), String::new());
            found.renamed(|_| Some(&name)).is_some() && found.images.len() == 2
        });
    }
}
