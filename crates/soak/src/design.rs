//! Makes up small verifiers: a contract and a model, each a little different.

use blindgate_base::random::{Dice, Seed};
use blindgate_base::source::{BadInput, Source};
use blindgate_contract::Contract;
use blindgate_oracle::model::{Model, Spot};
use blindgate_oracle::verifier::{Bank, Known, Verifier};
use itertools::Itertools;

const API: &str = "
openapi: 3.1.0
x-answers: &any {default: {description: Any., content: {application/json: {schema: {type: object}}}}}
paths:
  /reset: {post: {operationId: reset, responses: *any}}
  /motto: {get: {operationId: get_motto, responses: *any}}
  /total:
    get: {operationId: get_total, responses: *any}
    post:
      operationId: add
      parameters: [{name: amount, in: query, required: true, schema: {type: integer}}]
      responses: *any
  /users:
    get: {operationId: get_users, responses: *any}
    post:
      operationId: join
      parameters: [{name: name, in: query, required: true, schema: {type: string}}]
      responses: *any
    delete:
      operationId: leave
      parameters: [{name: id, in: query, required: true, schema: {type: string}}]
      responses: *any
";

const COUNTER: &str = r#"
def start():
    return record(total = 0)

def add(s, amount):
    if s.total + amount > LIMIT:
        return expect("REFUSES", 409, {"error": "no"})
    s.total += amount
    return expect("WRITES", 200, {"total": s.total})

def get_total(s):
    return expect("READS", 200, {"total": s.total, "copy": s.total})

operation(add, amount = list(range(1, VALUES + 1)))
operation(get_total)
"#;

const USERS: &str = r#"
def start():
    return record(users = {})

def join(s, name):
    if name in s.users.values():
        return expect("REFUSES", 409, {"error": "no"})
    id = fresh("user")
    s.users[id] = name
    return expect("WRITES", 201, {"id": id})

def get_users(s):
    users = [{"id": id, "name": name} for id, name in s.users.items()]
    return expect("READS", 200, {"users": unordered(users), "count": len(users)})

operation(join, name = ["a", "b"][:VALUES])
operation(get_users)
"#;

const LEAVE: &str = r#"
def leave(s, id):
    if s.users.pop(id, None) == None:
        return expect("WRITES", 404)
    return expect("WRITES", 200)

operation(leave, id = ref("user"))
"#;

const MOTTO: &str = r#"
def get_motto(s):
    return expect("MOTTO", 200, {"motto": "right"})

operation(get_motto)
"#;

/// The choices from which a verifier is written.
#[derive(Clone, Debug)]
pub struct Design {
    number: u32,
    /// A counter with this limit, or else a list of users with unique names.
    pub limit: Option<i64>,
    /// How many values each domain has.
    values: usize,
    /// Whether a user can leave.
    can_leave: bool,
    processes: usize,
    has_relay: bool,
    /// Whether a snapshot resets the app, and not an operation of its own.
    pub is_restored: bool,
    checks: Vec<&'static str>,
    /// Whether there is a minor claim, which the app may break without failing.
    pub has_motto: bool,
    /// Whether the wrong word of a refusal is a known finding.
    pub knows_wrong_word: bool,
}

impl Design {
    pub fn numbered(number: u32) -> Self {
        let mut dice = Dice::new(&Seed(format!("design {number}")));
        let has_relay = dice.percent(70);
        let checks = [
            ("races", 75),
            ("restarts", 30),
            ("conformance", 30),
            ("faults", 40),
            ("recovery", 20),
        ];
        let possible = checks.into_iter().take(if has_relay { 5 } else { 3 });
        Self {
            number,
            checks: possible
                .filter(|(_, chance)| dice.percent(*chance))
                .map(|(name, _)| name)
                .collect(),
            limit: dice.percent(55).then(|| 2 + dice.below(2) as i64),
            values: 1 + dice.below(2),
            can_leave: dice.percent(25),
            processes: 1 + usize::from(dice.percent(25)),
            has_relay,
            has_motto: dice.percent(25),
            knows_wrong_word: dice.percent(20),
            is_restored: dice.percent(40),
        }
    }

    pub fn verifier(&self) -> Result<Verifier, BadInput> {
        let claim = |id: &str, severity, checks| {
            format!("{{id: {id}, severity: {severity}, promise: It holds., checks: [{checks}]}}")
        };
        let mut claims = [("BOOT", "boot"), ("READS", "reads"), ("WRITES", ""), ("REFUSES", "")]
            .map(|(id, check)| claim(id, "major", check))
            .to_vec();
        claims.extend(self.checks.iter().map(|check| claim(&check.to_uppercase(), "major", check)));
        claims.extend(self.has_motto.then(|| claim("MOTTO", "minor", "")));
        let claims = format!("{{format: 1, claims: [{}]}}", claims.join(", "));

        let services = (0..self.processes).map(|it| format!("app{it}: {{port: 80}}")).join(", ");
        let database = "database: {service: db, port: 5432, name: app, relay: true, reader: {role: gate, password: PASSWORD}}";
        let deployment = format!(
            "{{format: 1, services: {{{services}}}, health: /health, reset: {{{reset}}}, secrets: [PASSWORD], \
             seconds: {{answer: 1, recover: {recover}, settle: 0.5}}, {}}}",
            match (self.has_relay, self.is_restored) {
                (true, _) => database,
                (false, true) => "database: {service: db, port: 5432}",
                (false, false) => "",
            },
            reset = if self.is_restored { "snapshot: true" } else { "operation: {id: reset}" },
            recover = [0.1, 0.5][self.number as usize % 2],
        );
        let [claims, deployment, api] =
            [&claims, &deployment, API].map(|text| Source::new("public", text));
        let contract = Contract::parse(&claims, &deployment, &api)?;

        let parts = [
            (COUNTER, self.limit.is_some()),
            (USERS, self.limit.is_none()),
            (LEAVE, self.limit.is_none() && self.can_leave),
            (MOTTO, self.has_motto),
        ];
        let functions =
            parts.into_iter().filter(|(_, is_in)| *is_in).map(|(text, _)| text).join("");
        let model =
            format!("LIMIT = {}\nVALUES = {}\n{functions}", self.limit.unwrap_or(0), self.values);
        let model = Model::load(&Source::new("model.star", &model), &contract)?;

        // In either model, the refusal is the first `expect`.
        let known = self.knows_wrong_word.then(|| Known {
            claim: model.claim(0).clone(),
            spot: Spot {
                operation: if self.limit.is_some() { "add" } else { "join" }.into(),
                site: Some(0),
            },
            shows: vec!["409, wrong at /error".to_owned()],
            reason: String::new(),
            until: jiff::civil::Date::MAX,
            is_expired: false,
        });
        Ok(Verifier {
            feedback: Bank::numbered(self.number),
            known: known.into_iter().collect(),
            ..Verifier::of(contract, model)
        })
    }
}
