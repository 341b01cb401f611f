//! What the app's own Compose file or Procfile says of one service.

use blindgate_contract::Variables;

/// The settings of a service, as far as the gate learns anything from them.
#[derive(Clone, Debug, Default)]
pub struct ServiceSettings {
    /// The name of its image. For one that is built, those that its Dockerfile starts from.
    pub images: Vec<String>,
    /// Whether it runs code from the app's folder, as a Procfile's line or a built image does.
    pub is_built: bool,
    /// Its entry point and its command, as words with spaces between them.
    pub command: String,
    pub health_check: String,
    pub environment: Variables,
    /// The ports that it publishes or exposes, as they are inside its container.
    pub ports: Vec<u16>,
    /// Whether nothing can connect to it.
    pub is_offline: bool,
}

impl ServiceSettings {
    /// `text` with the service's value in place of a `$NAME` or `${NAME}` that it begins with.
    pub fn expanded(&self, text: &str) -> String {
        let (first, rest) = text.split_at(text.find('/').unwrap_or(text.len()));
        let name = first.strip_prefix('$').map(|it| it.trim_matches(['{', '}']));
        name.and_then(|it| self.environment.get(it))
            .map_or(text.to_owned(), |value| format!("{value}{rest}"))
    }
}

/// How a service that no longer runs has ended.
#[derive(Debug)]
pub struct Ended {
    pub service: String,
    /// None after a success. Otherwise the end of a sentence, such as "exited with code 1".
    pub failure: Option<String>,
}
