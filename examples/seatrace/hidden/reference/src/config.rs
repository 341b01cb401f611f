//! The settings, which all come from the environment.

use crate::defect::Defect;

/// A session that was cut off unnoticed must give up its locks while those who wait for them can
/// still answer in time. The statements are all small, so one plan each will do.
const SESSION_OPTIONS: &str = "-c idle_in_transaction_session_timeout=4s -c statement_timeout=7s \
                               -c plan_cache_mode=force_generic_plan -c jit=off";

pub struct Config {
    pub listen: String,
    pub database: tokio_postgres::Config,
    lab_token: Option<String>,
    pub lab_mode: bool,
    pub liberal: bool,
    defect: Option<Defect>,
}

impl Config {
    pub fn from_environment() -> Result<Self, String> {
        let lab_mode = match variable("MODE").as_deref() {
            Some("lab") => true,
            Some("production") => false,
            _ => return Err("MODE must be `lab` or `production`".into()),
        };
        let liberal = match variable("VARIANT").as_deref() {
            None => false,
            Some("liberal") => true,
            Some(other) => {
                return Err(format!("VARIANT must be `liberal` or empty, not `{other}`"));
            }
        };
        let lab_token = variable("LAB_TOKEN");
        if lab_mode && lab_token.is_none() {
            return Err("lab mode needs LAB_TOKEN".into());
        }
        let mut database: tokio_postgres::Config = variable("DATABASE_URL")
            .ok_or("DATABASE_URL is not set")?
            .parse()
            .map_err(|error| format!("DATABASE_URL: {error}"))?;
        database.options(SESSION_OPTIONS);

        Ok(Self {
            listen: variable("LISTEN").unwrap_or_else(|| "0.0.0.0:8080".into()),
            database,
            lab_token,
            lab_mode,
            liberal,
            defect: variable("BROKEN").map(|flag| flag.parse()).transpose()?,
        })
    }

    pub fn has(&self, defect: Defect) -> bool {
        self.defect == Some(defect)
    }

    pub fn is_lab_token(&self, token: &str) -> bool {
        self.lab_token.as_deref() == Some(token)
    }

    /// The account that a token counts as when it is nobody's.
    pub fn fallback_account(&self) -> Option<&'static str> {
        self.has(Defect::AnyToken).then_some("c1")
    }
}

/// Compose passes a variable that is not set as an empty one.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
