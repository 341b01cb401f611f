//! Works out how the gate logs in to a database server: as the contract says, or else with what the
//! server's own service was started with, in the variables that the official images read.

use blindgate_contract::{Database, DatabaseKind, DatabaseLogin, Variables};
use itertools::Itertools;

use crate::app::DatabaseError;
use crate::service::ServiceSettings;

/// A user of a database, and its password. Either may be empty.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Credentials {
    pub user: String,
    pub password: String,
}

impl Credentials {
    pub fn of(login: &DatabaseLogin, variables: &Variables) -> Self {
        let password = login.password.as_ref().and_then(|name| variables.get(name));
        Self { user: login.role.clone(), password: password.cloned().unwrap_or_default() }
    }
}

/// The logins to try on a server, and which of its databases are the app's.
pub struct Access {
    pub logins: Vec<Credentials>,
    /// None stands for all.
    pub name: Option<String>,
}

impl Access {
    pub fn new(database: &Database, variables: &Variables, service: &ServiceSettings) -> Self {
        let logins = match &database.login {
            Some(login) => vec![Credentials::of(login, variables)],
            None => of_service(&database.kind(), service),
        };
        let reader = database.reader.iter().map(|it| Credentials::of(it, variables));
        Self {
            logins: logins.into_iter().chain(reader).unique().collect(),
            name: database.name.clone(),
        }
    }

    /// Connects with the first login that the server takes.
    pub async fn connect<C>(
        &self,
        connect: impl AsyncFn(&Credentials) -> Result<C, DatabaseError>,
    ) -> Result<C, DatabaseError> {
        let mut first = None;
        for login in &self.logins {
            match connect(login).await {
                Err(DatabaseError::Unfit(why)) => _ = first.get_or_insert(why),
                other => return other,
            }
        }
        Err(DatabaseError::Unfit(format!(
            "{}; give a role that owns the data as `login` under `database`",
            first.unwrap_or_default()
        )))
    }
}

fn of_service(kind: &DatabaseKind, service: &ServiceSettings) -> Vec<Credentials> {
    let variable = |names: &[&str]| {
        let mut values = names.iter().filter_map(|name| service.environment.get(*name));
        values.find(|it| !it.is_empty()).cloned()
    };
    let login = |user: Option<String>, usual: &str, password: Option<String>| Credentials {
        user: user.unwrap_or_else(|| usual.to_owned()),
        password: password.unwrap_or_default(),
    };
    match kind {
        DatabaseKind::MySql => {
            let root = variable(&["MARIADB_ROOT_PASSWORD", "MYSQL_ROOT_PASSWORD"]);
            let user = variable(&["MARIADB_USER", "MYSQL_USER"]);
            let password = variable(&["MARIADB_PASSWORD", "MYSQL_PASSWORD"]);
            vec![login(None, "root", root), login(user, "root", password)]
        }
        DatabaseKind::Redis => {
            let arguments =
                format!("{} {}", service.command, variable(&["REDIS_ARGS"]).unwrap_or_default());
            let option =
                arguments.split_whitespace().skip_while(|it| *it != "--requirepass").nth(1);
            let given = option.map(|it| service.expanded(it.trim_matches(['"', '\''])));
            let password = given.or_else(|| variable(&["REDIS_PASSWORD", "VALKEY_PASSWORD"]));
            vec![login(None, "", password), login(None, "", None)]
        }
        _ => {
            let user = variable(&["POSTGRES_USER", "POSTGRESQL_USERNAME"]);
            vec![login(user, "postgres", variable(&["POSTGRES_PASSWORD", "POSTGRESQL_PASSWORD"]))]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_login_is_the_one_that_the_service_was_started_with() {
        let logins = |kind, variables: &[(&str, &str)], command: &str| {
            let environment =
                variables.iter().map(|(a, b)| (a.to_string(), b.to_string())).collect();
            let service =
                ServiceSettings { environment, command: command.into(), ..Default::default() };
            of_service(&kind, &service)
                .iter()
                .map(|it| format!("{}:{}", it.user, it.password))
                .join(" ")
        };
        assert_eq!(
            logins(DatabaseKind::PostgreSql, &[("POSTGRES_PASSWORD", "p")], ""),
            "postgres:p"
        );
        let mysql = [("MYSQL_ROOT_PASSWORD", "r"), ("MARIADB_USER", "u"), ("MYSQL_PASSWORD", "p")];
        assert_eq!(logins(DatabaseKind::MySql, &mysql, ""), "root:r u:p");
        let command = "sh -c redis-server --requirepass \"$WORD\" --save 1 1";
        assert_eq!(logins(DatabaseKind::Redis, &[("WORD", "w")], command), ":w :");
    }
}
