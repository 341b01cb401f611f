//! A verifier's folder, loaded and checked.

mod acceptance;
mod defects;
mod digest;
mod invariants;
mod known;
mod leaks;
mod reviewer;
mod seeds;

use std::path::{Path, PathBuf};

pub use acceptance::{Acceptance, HELD_BACK, TESTS};
pub use defects::{Defect, Defects, Method};
pub use digest::{Digest, Listing, STOPPING_RULES, files};
pub use invariants::SqlInvariant;
pub use known::Known;
pub use leaks::leaks;
pub use reviewer::Reviewer;
pub use seeds::{Bank, Seed};

use crate::contract::Contract;
use crate::model::Model;
use crate::source::{BadInput, Source};

pub const FINAL_BANK: &str = "hidden/seeds/final.txt";

pub struct Bundle {
    pub root: PathBuf,
    pub contract: Contract,
    pub model: Model,
    pub sql: Vec<SqlInvariant>,
    pub acceptance: Option<Acceptance>,
    pub reviewer: Option<Reviewer>,
    pub feedback: Bank,
    pub final_bank: Bank,
    pub defects: Defects,
    pub known: Vec<Known>,
}

impl Bundle {
    /// A bundle that exists only in memory, with banks that anyone could guess.
    pub fn of(contract: Contract, model: Model) -> Self {
        let [feedback, final_bank] = [0, 1].map(Bank::numbered);
        Self {
            root: PathBuf::new(),
            contract,
            model,
            sql: Vec::new(),
            acceptance: None,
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
        let hidden = root.join("hidden");
        let model = hidden.join("model.star");
        let model = match (contract.has_service() && contract.deployment.samples.is_none())
            || model.exists()
        {
            true => Model::load(&Source::read(&model)?, &contract)?,
            false => Model::none(&contract)?,
        };
        let acceptance = Acceptance::load(root, &contract)?;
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

/// Copies the [`files`] of a folder, and links as links.
pub fn copy(from: &Path, to: &Path, ignoring: bool) -> std::io::Result<()> {
    for file in files(from, ignoring).map_err(std::io::Error::other)? {
        let (from, to) = (from.join(&file), to.join(&file));
        to.parent().map(std::fs::create_dir_all).transpose()?;
        match from.read_link() {
            Ok(target) => std::os::unix::fs::symlink(target, to)?,
            Err(_) => _ = std::fs::copy(from, to)?,
        }
    }
    Ok(())
}

/// An example's bundle, for unit tests.
#[cfg(test)]
pub fn example(name: &str) -> Bundle {
    Bundle::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name)).unwrap()
}
