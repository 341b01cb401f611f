//! What the author's rules are given: for each read, the bodies of its successful answers.

use blindgate_contract::call::Call;
use serde_json::{Map, Value};

use crate::model::Model;

/// The argument of an `invariant`: the bodies of a read-back's answers, by operation.
#[derive(Clone)]
pub struct Seen(Map<String, Value>);

impl Seen {
    pub fn new(model: &Model) -> Self {
        let reads = model.operations.values().filter(|operation| operation.is_read);
        Self(reads.map(|read| (read.name.to_string(), Value::Array(Vec::new()))).collect())
    }

    pub fn add(&mut self, call: &Call, status: u16, body: Option<Value>) {
        let bodies = self.0.get_mut(&*call.operation).and_then(Value::as_array_mut);
        if let Some(bodies) = bodies.filter(|_| status < 300) {
            bodies.extend(body);
        }
    }

    /// A rule that looks at the operation of `call` then throws, and does not judge by a part.
    pub fn leave_out(&mut self, call: &Call) {
        self.0.remove(&*call.operation);
    }
}

impl From<Seen> for Value {
    fn from(seen: Seen) -> Self {
        Self::Object(seen.0)
    }
}
