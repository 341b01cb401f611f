//! This module loads the public contract, which is what the builder knows: the claims, the
//! deployment and the API. It never judges.

mod build;
mod claims;
mod conform;
mod conventions;
mod database;
mod deployment;
mod infer;
mod login;
mod openapi;
mod request;
mod stand_ins;
mod suites;

use std::path::Path;

use blindgate_base::source::{BadInput, Source};
use blindgate_base::text::suggest;

pub use build::{Build, SPEC};
pub use claims::{Check, Claim, ClaimId, Claims, Severity};
pub use conform::{Body, Departure, Response, is_json, is_stream};
pub use conventions::{Pages, Turn};
pub use database::{ColumnType, Database, DatabaseKind, DatabaseLogin};
pub use deployment::{Deployment, Reset, Restore, Variables};
pub use infer::{Compare, Infer, Law, Samples, Variance, Varying};
pub use login::{Carrier, ExtraCredential, Login, LoginRequest, Scheme};
pub use openapi::{
    Api, Encoding, Extreme, Field, Flow, Footing, Input, Location, Operation, RequestBody,
    SecurityScheme, Shape, Style, has_format, resized,
};
pub use request::{REQUESTS, Request, Requirement};
pub use stand_ins::{Route, Signature, StandIns};
pub use suites::{OwnSuite, Suites, is_code};

/// The public part of a verifier: what the app promises, and how it is built, run and called.
#[derive(Debug)]
pub struct Contract {
    pub claims: Claims,
    /// How the app is run. This and `api` are empty if only test suites judge the app.
    pub deployment: Deployment,
    pub api: Api,
    pub suites: Option<Suites>,
    pub build: Build,
}

impl Contract {
    /// Reads a verifier's `public/`, or a builder's `public-spec/`.
    pub fn load(folder: &Path) -> Result<Self, BadInput> {
        let read = |name: &str| Source::read(&folder.join(name));
        let has = |name: &str| folder.join(name).exists();
        let claims = read("claims.yaml")?;
        let has_only_tests = has("suites.yaml") && !has("openapi.yaml");
        let description = |name: &str| {
            (!has_only_tests || name != "openapi.yaml").then(|| read(name)).transpose()
        };
        let contract = match has_only_tests && !has("deployment.yaml") {
            true => Self::without_service(&claims)?,
            false => Self::assemble(&claims, &read("deployment.yaml")?, folder, description)?,
        };
        let suites = Suites::load(folder, &contract.claims)?;
        Ok(Self { suites, build: Build::load(folder)?, ..contract })
    }

    fn without_service(source: &Source) -> Result<Self, BadInput> {
        let claims = Claims::parse(source)?;
        if let Some(index) =
            claims.iter().position(|it| it.checks.iter().any(|check| *check != Check::Boot))
        {
            let remedy = "remove it, or add deployment.yaml and openapi.yaml";
            return Err(source.error_at(
                &format!("/claims/{index}/checks"),
                "every check but `boot` needs a service",
                remedy,
            ));
        }
        Ok(Self {
            claims,
            deployment: Deployment::default(),
            api: Api::default(),
            suites: None,
            build: Build::default(),
        })
    }

    /// Whether `file`, from the app's folder, belongs to the app's own tests.
    pub fn is_test_file(&self, file: &Path) -> bool {
        let own = self.suites.as_ref().and_then(|it| it.own.as_ref());
        own.map_or_else(|| suites::is_usual_test_file(file), |own| own.has_file(file))
    }

    pub fn has_service(&self) -> bool {
        !self.deployment.services.is_empty()
    }

    pub fn parse(claims: &Source, deployment: &Source, api: &Source) -> Result<Self, BadInput> {
        Self::assemble(claims, deployment, Path::new(""), |_| Ok(Some(api.clone())))
    }

    /// `read` gives the API's description by its file's name, or `None` if only tests judge the app.
    fn assemble(
        claims: &Source,
        source: &Source,
        folder: &Path,
        read: impl Fn(&str) -> Result<Option<Source>, BadInput>,
    ) -> Result<Self, BadInput> {
        let (parsed, deployment) = (Claims::parse(claims)?, Deployment::parse(source)?);
        let mut api = match read(deployment.openapi.as_deref().unwrap_or("openapi.yaml"))? {
            Some(file) => Api::parse(&file, folder, deployment.base_path.as_deref())?,
            None => Api::default(),
        };
        api.leave_out_credentials(&deployment.login);
        for (name, operation) in &mut api.operations {
            operation.is_read |= deployment.reads.contains(name);
        }
        let contract =
            Self { claims: parsed, deployment, api, suites: None, build: Build::default() };
        contract.check_reset(source)?;
        contract.check_infer(source)?;
        contract.check_conventions(source)?;
        contract.check_login(source)?;
        contract.check_absent(source)?;
        contract.check_needs(claims)?;
        if contract.deployment.compare.is_some() && !contract.claims.asks_for(Check::Equivalence) {
            let remedy = "add a claim with `checks: [equivalence]` to claims.yaml";
            return Err(source.error_at(
                "/compare",
                "`compare` is set, but no claim asks for a comparison",
                remedy,
            ));
        }
        Ok(contract)
    }

    fn check_reset(&self, source: &Source) -> Result<(), BadInput> {
        let operations = &self.api.operations;
        match &self.deployment.reset {
            Reset::Operation { id, .. } if !operations.contains_key(id) => Err(source.error_at(
                "/reset/operation/id",
                format!("openapi.yaml has no operation `{id}`"),
                suggest(id, operations.keys()),
            )),
            Reset::Namespace(name) if operations.values().all(|op| op.input(name).is_none()) => {
                let known = operations.values().flat_map(|op| &op.inputs).map(|input| &input.key);
                let problem = format!("no operation has a parameter `{name}`");
                Err(source.error_at("/reset/namespace", problem, suggest(name, known)))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a prefix in `production.absent` that matches no described path. Only described paths
    /// are tried, so such a prefix would pass untested.
    fn check_absent(&self, source: &Source) -> Result<(), BadInput> {
        let mut prefixes = self.deployment.production.iter().flat_map(|it| &it.absent).enumerate();
        let paths = || self.api.operations.values().map(|operation| &operation.path);
        match prefixes.find(|(_, prefix)| !paths().any(|path| path.starts_with(*prefix))) {
            Some((index, prefix)) => Err(source.error_at(
                &format!("/production/absent/{index}"),
                format!("no path in openapi.yaml starts with `{prefix}`"),
                "correct the prefix, or describe its paths there",
            )),
            None => Ok(()),
        }
    }

    /// Refuses a check that the deployment cannot support, since it could never pass. For example,
    /// `faults` needs a database with `relay: true`.
    fn check_needs(&self, source: &Source) -> Result<(), BadInput> {
        let deployment = &self.deployment;
        let needs = [
            (Check::Faults, deployment.has_relay(), "a `database` with `relay: true`"),
            (Check::Recovery, deployment.has_relay(), "a `database` with `relay: true`"),
            (Check::Production, deployment.production.is_some(), "`production`"),
            (Check::Laws, deployment.full_inference().is_some(), "`infer`"),
            (Check::Equivalence, deployment.compare.is_some(), "`compare: reference`"),
            (Check::Isolation, deployment.tenants.len() > 1, "two `tenants`"),
            (
                Check::Isolation,
                self.claims.served_by(Check::Laws).is_some(),
                "a claim on `laws`, and `infer`",
            ),
        ];
        for (check, _, need) in needs.into_iter().filter(|(_, met, _)| !met) {
            if let Some(index) = self.claims.iter().position(|c| c.checks.contains(&check)) {
                let problem = format!("the check `{check}` needs {need} in deployment.yaml");
                let remedy = "add that, or leave out of the contract what the app does not have";
                return Err(source.error_at(&format!("/claims/{index}/checks"), problem, remedy));
            }
        }
        Ok(())
    }

    /// Whether `operation` is one that changes nothing.
    pub fn is_read(&self, operation: &str) -> bool {
        self.api.operations.get(operation).is_some_and(|it| it.is_read)
    }
}
