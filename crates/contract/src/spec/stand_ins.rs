//! Holds what `deployment.yaml` says of outside services: those that the app calls, and the
//! signatures of their webhooks.

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Deployment;

/// The stand-ins of a deployment, by the name under which the app reaches each.
pub type StandIns = IndexMap<String, StandIn>;

/// A stub that the gate runs in place of an outside service, such as a payment provider.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StandIn {
    pub port: u16,
    pub routes: IndexMap<String, Route>,
}

/// One kind of call that a stand-in takes, and its canned answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    pub method: String,
    /// The path that it takes. `{name}` in it fits one whole segment.
    pub path: String,
    /// The name of an idempotency header. A call that repeats its value gets the first answer, and
    /// has no effect.
    pub once_per: Option<String>,
    pub status: u16,
    pub body: Option<Value>,
}

/// How a caller signs its requests with HMAC-SHA256, in place of a token.
#[derive(Debug, Deserialize)]
pub struct Signature {
    pub header: String,
    /// The template of the text that is signed, in which `{body}` and `{time}` are filled in.
    pub message: Option<String>,
    /// The template of the header's value, in which `{hex}`, `{base64}` and `{time}` are filled in.
    pub value: Option<String>,
}

impl Deployment {
    /// The view names under which the model sees the calls to each route, as in `payments.charges`.
    pub fn recordings(&self) -> Vec<String> {
        let names = self
            .stand_ins
            .iter()
            .flat_map(|(name, it)| it.routes.keys().map(move |route| format!("{name}.{route}")));
        names.collect()
    }

    /// The names that a model's `view` may use: the database's views, then the recordings.
    pub fn view_names(&self) -> Vec<String> {
        self.views().map(|(name, _)| name.clone()).chain(self.recordings()).collect()
    }

    /// Checks that signatures name callers, and that no stand-in or worker clashes with another
    /// service, view or port.
    pub(super) fn check_outside(&self, source: &Source) -> Result<(), BadInput> {
        if let Some(caller) = self.signatures.keys().find(|it| !self.callers.contains_key(*it)) {
            let (pointer, problem) =
                (format!("/signatures/{caller}"), format!("`{caller}` is not among `callers`"));
            return Err(source.error_at(&pointer, problem, suggest(caller, self.callers.keys())));
        }
        let mut twice = self.every_service().chain(self.stand_ins.keys()).duplicates();
        if let Some(name) =
            twice.find(|it| self.workers.contains(it) || self.stand_ins.contains_key(*it))
        {
            let pointer = if self.stand_ins.contains_key(name) { "/stand_ins" } else { "/workers" };
            return Err(source.error_at(
                pointer,
                format!("two services are called `{name}`"),
                "rename one",
            ));
        }
        if let Some(name) = self.every_service().find(|it| self.setup.contains(it)) {
            let problem = format!("`{name}` is also a service that must keep running");
            return Err(source.error_at("/setup", problem, "list only services that run once"));
        }
        if let Some(name) = self.view_names().into_iter().duplicates().next() {
            return Err(source.error_at(
                "/stand_ins",
                format!("a view is called `{name}` too"),
                "rename the route",
            ));
        }
        // The relay and all stand-ins listen in one container, so their ports must differ.
        let mut ports = self.relayed().map(|it| it.port).collect_vec();
        for (name, StandIn { port, .. }) in &self.stand_ins {
            if ports.contains(port) {
                let problem = "another stand-in, or a database, has this port";
                return Err(source.error_at(
                    &format!("/stand_ins/{name}/port"),
                    problem,
                    "choose another",
                ));
            }
            ports.push(*port);
        }
        Ok(())
    }
}
