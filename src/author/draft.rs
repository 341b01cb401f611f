//! The first `deployment.yaml`, as `blindgate init` knows it and writes it.

use std::path::Path;

use blindgate_contract::{Api, DatabaseKind, Operation, Variables};
use blindgate_driver::launch::Service;
use itertools::Itertools;
use serde_json::{Value, json};

use super::logins::Logins;

/// All that `init` has found or guessed of a deployment.
#[derive(Clone, Default)]
pub struct Draft {
    pub services: Vec<Service>,
    pub workers: Vec<String>,
    pub setup: Vec<String>,
    pub health: Option<String>,
    pub variables: Variables,
    pub secrets: Vec<String>,
    /// Each database as its entry under `database`.
    pub databases: Vec<Value>,
    /// The value of `reset`, if it is known.
    pub reset: Option<Value>,
    pub logins: Option<Logins>,
}

/// `value` as YAML on one line, with quotes only where they are needed.
pub fn inline(value: &Value) -> String {
    let text = |it: &str| {
        let is_plain = it.starts_with(|it: char| it.is_ascii_alphabetic() || "$/_".contains(it))
            && it.chars().all(|it| it.is_ascii_alphanumeric() || "$/_.@-".contains(it))
            && !["true", "false", "null"].contains(&&*it.to_lowercase());
        if is_plain { it.to_owned() } else { json!(it).to_string() }
    };
    match value {
        Value::String(it) => text(it),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).format(", ")),
        Value::Object(fields) => format!(
            "{{{}}}",
            fields.iter().map(|(key, it)| format!("{}: {}", text(key), inline(it))).format(", ")
        ),
        other => other.to_string(),
    }
}

/// The paths of the described operations that look like a check of health.
pub fn health_paths(api: &Api) -> impl Iterator<Item = &String> {
    let is_health = |it: &&Operation| {
        let last =
            it.path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_lowercase();
        ["health", "ready", "ping", "heartbeat"].iter().any(|word| last.contains(word))
            && it.method == "GET"
            && !it.needs_login
            && it.inputs.iter().all(|input| !input.required)
    };
    api.operations.values().filter(is_health).map(|it| &it.path)
}

impl Draft {
    /// As much as the description alone says.
    pub fn of_description(api: &Api) -> Self {
        let port = api.port.filter(|port| *port > 0).unwrap_or(8080);
        Self {
            services: vec![Service { name: "app".to_owned(), port }],
            health: health_paths(api).next().cloned(),
            logins: Logins::of(api),
            ..Self::default()
        }
    }

    /// The entry for a database server. It is relayed if it can be.
    pub fn server(service: &Service, kind: &DatabaseKind) -> Value {
        let mut entry = json!({"kind": kind, "service": service.name, "port": service.port});
        if kind.can_be_relayed() {
            entry["relay"] = true.into();
        }
        entry
    }

    /// The file's text. `description` is the path of the description's first file.
    pub fn text(&self, description: &Path) -> String {
        let mut text = "format: 1\n".to_owned();
        let mut section = |comment: &str, keys: &[(&str, Value)]| {
            let is_given =
                |it: &&(&str, Value)| ![json!(null), json!([]), json!({})].contains(&it.1);
            let lines = keys.iter().filter(is_given).map(|(key, value)| match value {
                Value::Object(fields)
                    if ["services", "login", "samples", "infer"].contains(key) =>
                {
                    format!(
                        "{key}:{}",
                        fields
                            .iter()
                            .map(|(key, it)| format!("\n  {}: {}", inline(&json!(key)), inline(it)))
                            .format("")
                    )
                }
                Value::Array(items) if *key == "database" => {
                    format!(
                        "{key}:{}",
                        items.iter().map(|it| format!("\n  - {}", inline(it))).format("")
                    )
                }
                other => format!("{key}: {}", inline(other)),
            });
            let lines = lines.collect_vec();
            if !lines.is_empty() {
                text += &format!("\n# {comment}\n{}\n", lines.join("\n"));
            }
        };
        let description = Some(description).filter(|it| *it != Path::new("openapi.yaml"));
        section("The API's description, in this folder.", &[("openapi", json!(description))]);
        let services = self.services.iter().map(|it| (it.name.clone(), json!({"port": it.port})));
        section(
            "Each service's name in the app's Compose file or Procfile, and its port under Compose.",
            &[("services", services.collect()), ("health", json!(self.health))],
        );
        section(
            "Services without a port, which must keep running.",
            &[("workers", json!(self.workers))],
        );
        section(
            "Services that run once. The app is not ready until they have succeeded.",
            &[("setup", json!(self.setup))],
        );
        let (mut variables, mut secrets) = (self.variables.clone(), self.secrets.clone());
        if let Some(logins) = &self.logins {
            variables.extend(logins.variables.clone());
            secrets.extend(logins.secrets.iter().cloned());
        }
        section("These are exported to the app's deployment.", &[("variables", json!(variables))]);
        section(
            "The gate draws a new value for each of these on every run, and exports it too.",
            &[("secrets", json!(secrets))],
        );
        section(
            "`relay` lets the gate hold or cut a round trip to a database.",
            &[("database", json!(self.databases))],
        );
        section("How the app starts over before each sequence.", &[("reset", json!(self.reset))]);
        let mut samples = json!({"skip": []});
        if let Some(logins) = &self.logins {
            let callers = logins.callers.iter().map(|it| (it.to_string(), json!(logins.variable)));
            section(
                logins.comment(),
                &[("callers", callers.collect()), ("login", logins.keys.clone().into())],
            );
            samples = json!({"caller": logins.callers[0], "skip": []});
        }
        let (key, value) = if self.reset.is_some() {
            ("infer", json!({"skip": []}))
        } else {
            ("samples", samples)
        };
        section(
            "Each operation without a model is sent requests made from its description, writes too.",
            &[(key, value)],
        );
        if let Some([one, other]) =
            self.logins.as_ref().map(|it| &it.callers[..]).filter(|_| self.reset.is_some())
        {
            text += &format!(
                "\n# If what one caller makes is private, say so here, and add a claim with `checks: [isolation]`.\n\
                 # tenants: {{one: [{one}], other: [{other}]}}\n"
            );
        }
        if self.reset.is_none() {
            text += "\n# Say how the app starts over. Then `infer: {}` can take the place of `samples`, and a model can have writes.\n\
                # database: {service: db, port: 5432}\n# reset: {snapshot: true}\n";
        }
        text
    }
}
