//! Loads and checks a verifier's folder.
//!
//! [`Verifier::load`] reads the contract in `public/` and the files in `hidden/`, and checks them
//! against each other. docs/verifier.md describes each file.

mod acceptance;
mod defects;
mod invariants;
mod known;
mod leaks;
mod misnamed;
mod reviewer;
mod seeds;

use std::path::{Path, PathBuf};

use blindgate_base::source::{BadInput, Source};
use blindgate_contract::{ClaimId, Contract, Request};

use crate::infer::Links;
use crate::model::Model;

pub use acceptance::{Acceptance, HELD_BACK, TESTS, Target, Test};
pub use defects::{Defect, Defects};
pub use invariants::SqlInvariant;
pub use known::Known;
pub use leaks::leaks;
pub use reviewer::Reviewer;
pub use seeds::Bank;

/// The file of the final's seeds, relative to the verifier.
pub const FINAL_BANK: &str = "hidden/seeds/final.txt";

/// A loaded verifier: the public contract, and all the hidden files that judge an app by it.
pub struct Verifier {
    pub root: PathBuf,
    pub contract: Contract,
    pub model: Model,
    pub links: Links,
    pub sql: Vec<SqlInvariant>,
    /// The suites of hidden tests: the verifier's own, and then those of the requests that were added.
    pub acceptance: Vec<Acceptance>,
    pub reviewer: Option<Reviewer>,
    /// The seeds of the feedback rounds.
    pub feedback: Bank,
    /// The seeds that only a final and a qualification play.
    pub final_bank: Bank,
    pub defects: Defects,
    pub known: Vec<Known>,
}

impl Verifier {
    /// Whether a 429 only asks the gate to wait. It does unless the model or the contract gives it a meaning.
    pub fn waits_out_429(&self) -> bool {
        !self.model.judges_429 && self.contract.deployment.unavailable != Some(429)
    }

    /// The hidden test of this claim and name.
    pub fn test(&self, claim: &ClaimId, name: &str) -> Option<&Test> {
        self.acceptance
            .iter()
            .flat_map(|it| &it.tests)
            .find(|it| it.claim == *claim && it.name == name)
    }

    /// Adds the claims and the tests of a feature request, but for the claims that are `retired`.
    pub fn add_request(
        &mut self,
        request: &Request,
        mut suite: Acceptance,
        retired: &[String],
    ) -> Result<(), BadInput> {
        let is_retired = |id: &ClaimId| retired.iter().any(|it| it == id.as_ref());
        for it in request.requirements.iter().filter(|it| !is_retired(&it.claim.id)) {
            if !self.contract.claims.add(it.claim.clone()) {
                let problem = format!(
                    "the id {} is taken, in claims.yaml or in another request",
                    it.claim.id
                );
                return Err(request.source.error(it.line, problem, "rename it"));
            }
        }
        suite.tests.iter_mut().for_each(|test| test.is_retired = is_retired(&test.claim));
        self.acceptance.push(suite);
        Ok(())
    }

    /// A verifier that exists only in memory, with banks that anyone could guess.
    pub fn of(contract: Contract, model: Model) -> Self {
        let [feedback, final_bank] = [0, 1].map(Bank::numbered);
        Self {
            root: PathBuf::new(),
            links: Links::of(&contract),
            contract,
            model,
            sql: Vec::new(),
            acceptance: Vec::new(),
            reviewer: None,
            feedback,
            final_bank,
            defects: Defects::default(),
            known: Vec::new(),
        }
    }

    pub fn load(root: &Path) -> Result<Self, BadInput> {
        if !root.join("public").is_dir() {
            let remedy = "name the folder that holds public/ and hidden/";
            return Err(BadInput::file(root, "is not a verifier", remedy));
        }
        let contract = Contract::load(&root.join("public"))?;
        misnamed::refuse(root, &contract.api.files)?;
        let links = Links::of(&contract);
        links.check_corrections(&contract, &root.join("public/deployment.yaml"))?;
        let hidden = root.join("hidden");
        let model = hidden.join("model.star");
        let acceptance = Vec::from_iter(Acceptance::load(root, &contract)?);
        let has_tests_of_the_app = acceptance.iter().any(|it| it.target == Target::App);
        let has_other_oracle = contract.deployment.infer.is_some() || has_tests_of_the_app;
        let model = match (contract.has_service() && !has_other_oracle) || model.exists() {
            true => Model::load_with(&Source::read(&model)?, &contract, &|name| {
                Source::read(&hidden.join(name))
            })?,
            false => Model::none(&contract)?,
        };
        let reviewer = Source::read_optional(&hidden.join("review.yaml"))?;
        let reviewer = reviewer.as_ref().map(Reviewer::parse).transpose()?;
        let sql = Source::read_optional(&hidden.join("invariants.sql"))?;
        let sql = sql.map(|source| invariants::parse(&source, &contract)).transpose()?;
        let feedback = Bank::parse(&Source::read(&hidden.join("seeds/feedback.txt"))?, &[])?;
        let final_bank = Bank::parse(&Source::read(&root.join(FINAL_BANK))?, feedback.seeds())?;
        let defects = Source::read_optional(&hidden.join("defects.yaml"))?;
        let defects = defects.map(|source| Defects::parse(&source, &hidden, &contract.claims));
        let (sql, defects) = (sql.unwrap_or_default(), defects.transpose()?.unwrap_or_default());
        let today = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date();
        let known = Source::read_optional(&hidden.join("known.yaml"))?;
        let known = known.map(|source| Known::parse(&source, &contract, &model, today));
        Ok(Self {
            known: known.transpose()?.unwrap_or_default(),
            root: root.to_owned(),
            links,
            contract,
            model,
            sql,
            acceptance,
            reviewer,
            feedback,
            final_bank,
            defects,
        })
    }
}

/// An example's verifier, for unit tests.
#[cfg(test)]
pub fn example(name: &str) -> Verifier {
    Verifier::load(&blindgate_testkit::repository().join("examples").join(name)).unwrap()
}
