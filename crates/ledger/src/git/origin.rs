//! This module says where a repository is fetched from, and gives git the credentials for it.

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use blindgate_base::failure::Failure;
use tempfile::NamedTempFile;
use tokio::process::Command;

/// The variables that git inherits, to find its programs, certificates and proxy.
const KEPT: [&str; 10] = [
    "PATH",
    "TMPDIR",
    "SSL_CERT_FILE",
    "GIT_SSL_CAINFO",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
];
/// Variables that would point git at the caller's repository instead of the scratch one.
const MISLEADING: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

/// The address of a git repository, with the credentials to reach it.
#[derive(Clone)]
pub struct Origin {
    pub(super) url: String,
    access: Access,
}

#[derive(Clone)]
enum Access {
    Local,
    /// The user's own git configuration and credentials.
    User,
    Token(String),
    /// The files of an SSH private key and of the server's host keys.
    Key(Arc<[NamedTempFile; 2]>),
}

impl fmt::Display for Origin {
    /// Leaves out all before an `@`, since a URL may hold a password there.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url.rsplit('@').next().unwrap_or_default())
    }
}

impl Origin {
    pub(super) fn local(folder: &str) -> Self {
        Self { url: folder.to_owned(), access: Access::Local }
    }

    /// A URL or a folder that git reaches with the user's own configuration and credentials.
    pub fn of_the_user(url: &str) -> Self {
        let folder = Path::new(url).canonicalize().map(|folder| folder.display().to_string());
        Self { url: folder.unwrap_or_else(|_| url.to_owned()), access: Access::User }
    }

    pub fn with_token(url: String, token: &str) -> Self {
        Self { url, access: Access::Token(token.to_owned()) }
    }

    /// The variables with which git sends `token` to `url` and the addresses below it, and to no other.
    pub fn token_variables(url: &str, token: &str) -> [(&'static str, String); 3] {
        let login = STANDARD.encode(format!("x-access-token:{}", token.trim()));
        [
            ("GIT_CONFIG_COUNT", "1".to_owned()),
            ("GIT_CONFIG_KEY_0", format!("http.{url}.extraHeader")),
            ("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {login}")),
        ]
    }

    /// `known_hosts` is in OpenSSH's format.
    pub fn with_key(url: String, key: &str, known_hosts: &str) -> Result<Self, Failure> {
        // OpenSSH takes no key with other line ends, or without the last one.
        let file = |text: &str| {
            let mut file = NamedTempFile::new()?;
            writeln!(file, "{}", text.trim().replace("\r\n", "\n")).map(|()| file)
        };
        let files = file(key).and_then(|key| Ok([key, file(known_hosts)?]));
        let files = files.map_err(Failure::cannot("keep the deploy key"))?;
        Ok(Self { url, access: Access::Key(Arc::new(files)) })
    }

    pub(super) fn is_local(&self) -> bool {
        matches!(self.access, Access::Local)
    }

    /// Sets the environment of a git command for this origin. Secrets go in variables or files,
    /// since every process can see a command's arguments.
    pub(super) fn equip(&self, command: &mut Command, home: &Path) {
        if matches!(self.access, Access::User) {
            MISLEADING.iter().for_each(|name| _ = command.env_remove(name));
            return;
        }
        let kept = KEPT.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(kept).env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
        match &self.access {
            Access::Local | Access::User => {}
            Access::Token(token) => _ = command.envs(Self::token_variables(&self.url, token)),
            Access::Key(files) => {
                command.env("KEY", files[0].path()).env("HOSTS", files[1].path()).env(
                    "GIT_SSH_COMMAND",
                    "ssh -F /dev/null -i \"$KEY\" -o IdentitiesOnly=yes -o BatchMode=yes \
                     -o StrictHostKeyChecking=yes -o UserKnownHostsFile=\"$HOSTS\"",
                );
            }
        }
    }
}
