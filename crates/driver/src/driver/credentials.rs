//! Decides which credentials a request carries, and in which of its headers, parameters and cookies.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use blindgate_contract::call::{Call, Caller, Demand, Name, RequestEdit};
use blindgate_contract::pattern::Ids;
use blindgate_contract::{Carrier, Contract, ExtraCredential, Location, Login, Scheme, Signature};
use percent_encoding::percent_decode_str;

use super::Identities;
use super::login::Account;

/// The credentials of one request.
#[derive(Default)]
pub(super) struct Credentials<'a> {
    /// Where each goes, under which name, and its text.
    pub parts: Vec<(Location, String, String)>,
    /// How the request is signed, and with which key.
    pub signature: Option<(&'a Signature, String)>,
}

impl Credentials<'_> {
    /// Puts `text` where `carrier` says, in place of what was there. `word` replaces the one before it.
    pub fn add(&mut self, carrier: &Carrier, word: Option<&str>, text: &str) {
        let (usual, text) = match carrier.scheme {
            Scheme::Bearer => ("Bearer", text.to_owned()),
            Scheme::Basic => ("Basic", BASE64_STANDARD.encode(text)),
            Scheme::Header | Scheme::Query | Scheme::Cookie => ("", text.to_owned()),
        };
        let (word, (location, name)) =
            (word.or(carrier.prefix.as_deref()).unwrap_or(usual), carrier.place());
        self.parts.retain(|it| !carrier.is_at((it.0, &it.1)));
        self.parts.push((location, name.to_owned(), format!("{word} {text}").trim().to_owned()));
    }
}

impl Identities {
    pub(super) fn credentials<'a>(
        &self,
        contract: &'a Contract,
        call: &Call,
        ids: &Ids,
    ) -> Credentials<'a> {
        let (login, accounts) = (&contract.deployment.login, self.accounts.borrow());
        let token = self.token_of(&call.who, ids);
        if let Some((who, key)) = &token
            && let Some(how) = contract.deployment.signatures.get(*who)
        {
            return Credentials { parts: Vec::new(), signature: Some((how, key.clone())) };
        }
        let sessionless;
        let account = match &call.who {
            Caller::Named(Name::Fixed(who)) => accounts.get(&**who),
            // Without a CSRF token it would be turned away before the app looks at its session.
            Caller::Forged(Name::Fixed(who), _) => {
                sessionless = accounts.get(&**who).map(|it| it.without_session(login));
                sessionless.as_ref()
            }
            _ => None,
        };
        let operation = contract.api.operations.get(&*call.operation);
        let mut credentials = match call.edit() {
            Some(RequestEdit::OmitCredential(name)) => {
                let mut all = self.beside_the_token(login, account);
                let is_it = |it: &&Carrier| it.place().1 == name;
                all.parts.retain(|part| {
                    !login.carriers().filter(is_it).any(|it| it.is_at((part.0, &part.1)))
                });
                all
            }
            // With these alone, a stranger would rightly be let in.
            _ if call.demand() == Some(Demand::NoEntry)
                && operation.is_some_and(|it| login.needs_no_token(it)) =>
            {
                Credentials::default()
            }
            _ => self.beside_the_token(login, account),
        };
        if let Some((who, token)) = token {
            let word = match call.edit() {
                Some(RequestEdit::Scheme(word)) => Some(word.as_str()),
                _ => None,
            };
            let text = if login.carrier.scheme == Scheme::Basic {
                format!("{who}:{token}")
            } else {
                token
            };
            credentials.add(&login.carrier, word, &text);
        }
        credentials
    }

    /// The credentials of `login.also`, and for a login by cookies, all that the app has set for `account`.
    pub(super) fn beside_the_token<'a>(
        &self,
        login: &Login,
        account: Option<&Account>,
    ) -> Credentials<'a> {
        let mut credentials = Credentials::default();
        let cookies = account.iter().flat_map(|it| &it.cookies);
        if login.carrier.scheme == Scheme::Cookie
            || login.before.is_some()
            || login.also.iter().any(|it| it.cookie.is_some())
        {
            credentials.parts.extend(
                cookies.map(|(name, value)| (Location::Cookie, name.clone(), value.clone())),
            );
        }
        let text = |extra: &ExtraCredential| match (&extra.variable, &extra.cookie, &extra.answer) {
            (Some(name), ..) => self.variables.get(name).cloned(),
            // As in a browser's script, the cookie's value is decoded first.
            (_, Some(name), _) => {
                Some(percent_decode_str(account?.cookies.get(name)?).decode_utf8_lossy().into())
            }
            (.., place) => account?.told.get(place.as_ref()?).cloned(),
        };
        for extra in &login.also {
            let usable =
                text(extra).filter(|it| it.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            usable.inspect(|it| credentials.add(&extra.carrier, None, it));
        }
        credentials
    }
}
