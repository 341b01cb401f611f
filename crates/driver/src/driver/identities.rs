//! Keeps the callers' tokens, forges wrong ones, and makes up ids that name nothing.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet, VecDeque};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use blindgate_base::failure::Halt;
use blindgate_contract::call::{Call, Caller, Forgery, Name};
use blindgate_contract::pattern::{Id, Ids};
use blindgate_contract::symbol::Symbol;
use blindgate_contract::{Contract, Deployment, Input, Shape, Variables};
use itertools::Itertools;
use serde_json::{Value, json};

use super::login::{Account, Logins};

/// How many of the latest tokens are remembered, to take them out of the end of the logs.
const LATEST_TOKENS: usize = 1000;

/// Who the callers are to one deployment: their tokens, and the namespace since the last reset.
pub struct Identities {
    /// From the contract's variables. With a login operation they are passwords.
    fixed: HashMap<String, String>,
    has_login: bool,
    /// The callers whose variable is the key of a signature.
    signers: Vec<String>,
    handed_out: RefCell<HashMap<String, String>>,
    /// What else the sign-up and the login of each caller have given.
    pub(super) accounts: RefCell<HashMap<String, Account>>,
    pub(super) variables: Variables,
    /// An app may go on honouring old tokens, so a forgery must differ from those too.
    ever: RefCell<HashSet<String>>,
    latest: RefCell<VecDeque<String>>,
    /// The values of the contract's `secrets`.
    secrets: Vec<String>,
    /// Random, for ids, tokens and namespaces that nobody has used.
    nonce: String,
    /// How many resets there have been.
    world: u64,
    /// The callers' latest logins, unless they may have been logged out since.
    pub(super) logins: Cell<Option<Logins>>,
}

impl Identities {
    pub(super) fn new(deployment: &Deployment, variables: &Variables, nonce: String) -> Self {
        let token = |(caller, name): (&String, &String)| {
            Some((caller.clone(), variables.get(name)?.clone()))
        };
        let fixed: HashMap<_, _> = deployment.callers.iter().filter_map(token).collect();
        Self {
            ever: RefCell::new(fixed.values().cloned().collect()),
            fixed,
            has_login: deployment.login.operation.is_some(),
            signers: deployment.signatures.keys().cloned().collect(),
            handed_out: RefCell::default(),
            accounts: RefCell::default(),
            variables: variables.clone(),
            latest: RefCell::default(),
            secrets: deployment
                .secrets
                .iter()
                .filter_map(|name| variables.get(name))
                .cloned()
                .collect(),
            nonce,
            world: 0,
            logins: Cell::default(),
        }
    }

    /// `tokens` is a map of callers to tokens, if the reset hands those out.
    pub(super) fn new_world(&mut self, tokens: Option<&Value>) {
        if !self.has_login {
            self.handed_out.get_mut().clear();
        }
        for (who, token) in tokens.and_then(Value::as_object).into_iter().flatten().take(1000) {
            self.hand_out(who, token.as_str());
        }
        self.world += 1;
    }

    /// Takes the token, if it can stand in a header.
    pub(super) fn hand_out(&self, who: &str, token: Option<&str>) {
        let usable = |token: &&str| {
            (1..=8192).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        let Some(token) = token.filter(usable) else {
            self.handed_out.borrow_mut().remove(who);
            return;
        };
        self.handed_out.borrow_mut().insert(who.to_owned(), token.to_owned());
        self.remember(token);
    }

    pub(super) fn remember(&self, token: &str) {
        let mut latest = self.latest.borrow_mut();
        if !latest.iter().take(20).any(|it| it == token) {
            latest.push_front(token.to_owned());
            latest.truncate(LATEST_TOKENS);
        }
        // A forgery of a long token cannot hit another one, so those need no memory.
        self.ever.borrow_mut().extend((token.len() <= 128).then(|| token.to_owned()));
    }

    /// The texts that no stored log may hold: each secret and token, also as basic authentication has it.
    pub(super) fn secrets(&self) -> HashSet<String> {
        let basic = self.fixed.iter().map(|(who, token)| STANDARD.encode(format!("{who}:{token}")));
        let latest = self.latest.borrow();
        self.secrets
            .iter()
            .chain(self.fixed.values())
            .chain(&*latest)
            .cloned()
            .chain(basic)
            .collect()
    }

    pub fn is_first_world(&self) -> bool {
        self.world <= 1
    }

    pub(super) fn password(&self, who: &str) -> Option<&String> {
        self.fixed.get(who)
    }

    pub fn token(&self, who: &str) -> Option<String> {
        let is_fixed = !self.has_login || self.signers.iter().any(|it| it == who);
        let fixed = self.fixed.get(who).filter(|_| is_fixed).cloned();
        fixed.or_else(|| self.handed_out.borrow().get(who).cloned())
    }

    /// Says which of these callers have no way in, and why the first has none.
    pub fn without_token<'a>(&self, callers: impl Iterator<Item = &'a str>) -> Option<String> {
        let accounts = self.accounts.borrow();
        let trouble = |who: &str| accounts.get(who)?.trouble.as_ref();
        let lacking =
            callers.filter(|who| self.token(who).is_none() || trouble(who).is_some()).collect_vec();
        let why = trouble(lacking.first()?).map_or(String::new(), |it| format!(": {it}"));
        Some(format!("no usable token for {}{why}", lacking.join(", ")))
    }

    /// The ids of the callers, as far as their sign-up or their login has told them.
    pub fn ids(&self) -> Ids {
        let id = |(who, it): (&String, &Account)| Some((Symbol::of_caller(who), it.id.clone()?));
        self.accounts.borrow().iter().filter_map(id).collect()
    }

    /// The name and the token that a request by `who` carries.
    pub(super) fn token_of<'a>(&self, who: &'a Caller, ids: &Ids) -> Option<(&'a str, String)> {
        let token = |name: &Name| match name {
            Name::Fixed(name) => self.token(name),
            // A header may bring the word that goes before the token.
            Name::Made(id) => Some(ids.value(&id.token())?.text().rsplit(' ').next()?.to_owned())
                .filter(|it| it.bytes().all(|byte| byte.is_ascii_graphic()))
                .inspect(|it| self.remember(it)),
        };
        match who {
            Caller::Nobody => None,
            Caller::Named(who) => Some((who.as_str(), token(who)?)),
            Caller::Forged(of, how) => {
                Some((of.as_str(), self.forged(&token(of).unwrap_or_default(), *how)))
            }
        }
    }

    fn forged(&self, real: &str, how: Forgery) -> String {
        let swap = |c: char| {
            if c.is_ascii_lowercase() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() }
        };
        let forged = match how {
            Forgery::MadeUp => String::new(),
            Forgery::CutShort => real[..real.len().saturating_sub(1)].to_owned(),
            Forgery::Extended => format!("{real}0"),
            Forgery::OtherCase => real.chars().map(swap).collect(),
        };
        if forged.is_empty() || forged == real || self.ever.borrow().contains(&forged) {
            self.nonce.clone()
        } else {
            forged
        }
    }

    /// A well-formed id that names nothing.
    fn unknown(&self, shape: &Shape, kind: &str, ids: &Ids) -> Value {
        let hex = &self.nonce;
        let uuid = format!(
            "{}-{}-4{}-8{}-{}",
            &hex[..8],
            &hex[8..12],
            &hex[13..16],
            &hex[17..20],
            &hex[20..]
        );
        let number = 2_000_000_000 + u32::from_str_radix(&hex[..6], 16).unwrap_or(0);
        let mut candidates = vec![
            json!(uuid),
            json!(hex),
            json!(hex[..12]),
            json!(number),
            json!(number.to_string()),
        ];
        // A description may call an id a string, of which the app takes only digits.
        if ids.of_kind(kind).any(|it| it.text().parse::<u64>().is_ok()) {
            candidates.rotate_right(2);
        }
        candidates.extend(
            [shape.without_null().keyword("maximum").clone()]
                .into_iter()
                .chain(shape.samples(20).into_iter().rev()),
        );
        let free = |id: &Value| {
            !id.is_null() && shape.allows(id) && !ids.of_kind(kind).any(|taken| taken.is(id))
        };
        candidates.into_iter().find(free).unwrap_or_else(|| json!(hex))
    }

    /// What `call` sends for `input`, with the app's ids in the place of their symbols.
    pub(super) fn value(
        &self,
        contract: &Contract,
        input: &Input,
        call: &Call,
        ids: &Ids,
    ) -> Result<Option<Value>, Halt> {
        if contract.deployment.namespace() == Some(&input.key) {
            return Ok(Some(format!("n{}{}", &self.nonce[..10], self.world).into()));
        }
        let id = |symbol: &Symbol, at: &str| {
            let shape =
                || if at.is_empty() { Some(input.shape.clone()) } else { input.shape.below(at) };
            let is_of = |kinds: &[&str]| {
                shape().is_some_and(|it| {
                    it.without_null().kind().is_some_and(|kind| kinds.contains(&kind))
                })
            };
            Ok(match ids.value(symbol) {
                None if symbol.label().is_some() => {
                    return Err(Halt::Machine(format!(
                        "a planned request needs {symbol}, which the app has not shown"
                    )));
                }
                None => shape()
                    .map_or_else(|| json!(self.nonce), |it| self.unknown(&it, symbol.kind(), ids)),
                Some(Id::Json(id)) if id.is_number() && is_of(&["string"]) => id.to_string().into(),
                Some(Id::Json(id)) => id.clone(),
                Some(Id::Text(id)) => id
                    .parse()
                    .ok()
                    .filter(|_| is_of(&["integer", "number"]))
                    .map_or(json!(id), Value::Number),
            })
        };
        input.argument(&call.arguments).map(|it| it.resolved("", &id)).transpose()
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn seatrace() -> Contract {
        Contract::load(&blindgate_testkit::repository().join("examples/seatrace/public")).unwrap()
    }

    pub fn identities(tokens: Value) -> Identities {
        let mut identities =
            Identities::new(&seatrace().deployment, &Variables::new(), "f".repeat(32));
        identities.new_world(Some(&tokens));
        identities
    }

    #[test]
    fn a_forgery_is_never_a_token_that_was_handed_out() {
        let mut identities = identities(json!({"c1": "A"}));
        identities.new_world(Some(&json!({"c1": "a", "c2": "a0", "c3": "xy"})));
        for how in [Forgery::CutShort, Forgery::Extended, Forgery::OtherCase] {
            assert_eq!(identities.forged("a", how), "f".repeat(32));
        }
        assert_eq!(identities.forged("xy", Forgery::OtherCase), "XY");
    }
}
