//! This module reads a `Procfile`, which has one `name: command` on each line.

use std::io::Read;
use std::path::Path;

use crate::launch::LaunchError;

const MAX_BYTES: u64 = 64 * 1024;
const MAX_SERVICES: usize = 32;

/// One line of a Procfile: a service's name and its shell command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub command: String,
}

impl Entry {
    /// The variable that tells every service where this one is.
    pub fn port_variable(&self) -> String {
        port_variable(&self.name)
    }
}

pub fn port_variable(name: &str) -> String {
    format!("{}_PORT", name.to_ascii_uppercase().replace(['-', '.'], "_"))
}

pub fn read(app: &Path) -> Result<Vec<Entry>, LaunchError> {
    let path = app.join("Procfile");
    if !path.is_file() {
        return Err(LaunchError::app(
            "the app has no Procfile; add one with a line `name: command` for each service",
        ));
    }
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_string(&mut text))
        .map_err(|error| {
        LaunchError::app(format!("Procfile: {error}; make it a readable UTF-8 text file"))
    })?;
    if text.len() as u64 > MAX_BYTES {
        return Err(LaunchError::app("Procfile: over 64 KiB; move long commands into scripts"));
    }
    parse(&text).map_err(LaunchError::app)
}

fn parse(text: &str) -> Result<Vec<Entry>, String> {
    let mut entries: Vec<Entry> = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let refuse = |why: &str| Err(format!("Procfile:{}: {why}", index + 1));
        let Some((name, command)) = line.split_once(':') else {
            return refuse("this line has no colon; write it as `name: command`");
        };
        let entry = Entry { name: name.trim().into(), command: command.trim().into() };
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if !(1..=64).contains(&entry.name.len()) || !entry.name.chars().all(allowed) {
            return refuse("name the service with up to 64 letters, digits, `_` and `-`");
        }
        if entry.command.is_empty() || entry.command.contains('\0') {
            return refuse(&format!("give `{}` a command after the colon", entry.name));
        }
        let variable = entry.port_variable();
        if entries.iter().any(|other| other.port_variable() == variable) {
            return refuse(&format!("an earlier service has {variable} too; rename one of them"));
        }
        if entries.len() == MAX_SERVICES {
            return refuse(&format!("use at most {MAX_SERVICES} services"));
        }
        entries.push(entry);
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_what_editors_leave() {
        let entries = parse("\u{feff}# two\r\n\r\nweb-1 : serve a:b\r\ndb:run").unwrap();
        assert_eq!(entries[0], Entry { name: "web-1".into(), command: "serve a:b".into() });
        assert_eq!(entries[0].port_variable(), "WEB_1_PORT");
        assert_eq!(entries.len(), 2);
    }

    #[test]
    fn a_bad_line_is_named() {
        for bad in ["no colon", "../up: run", ": run", "web:", "DB: again"] {
            let error = parse(&format!("db: run\n\n{bad}\n")).unwrap_err();
            assert!(error.starts_with("Procfile:3: "), "{error}");
        }
    }

    #[test]
    fn fuzz_causes_no_panic() {
        blindgate_testkit::fuzz::survives("# a\nweb: run it\ndb-1: x\n", |text| {
            parse(text).is_ok()
        });
    }
}
