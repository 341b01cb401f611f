//! The Compose launcher. For now it only says that it is not there.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use super::command::Ending;
use super::{LaunchError, Spec, Variables};

pub enum Built {}
pub enum Running {}
#[derive(serde::Serialize, serde::Deserialize)]
pub enum Leftover {}
impl Leftover {
    pub fn remove(&self) {
        match *self {}
    }
}
fn missing() -> LaunchError {
    LaunchError::Machine("this build has no Compose launcher; use --launcher process".into())
}
pub async fn available() -> Result<(), LaunchError> {
    Err(missing())
}
pub async fn build(_: &Spec, _: &Variables) -> Result<Built, LaunchError> {
    Err(missing())
}
pub async fn start(built: &Arc<Built>, _: &Variables) -> Result<Running, LaunchError> {
    match **built {}
}
pub fn helper_main(_: &[String]) -> std::io::Result<()> {
    Err(std::io::Error::other("no such job"))
}
impl Running {
    pub fn address(&self, _: &str) -> Option<SocketAddr> {
        match *self {}
    }
    pub fn relay(&self) -> Option<&crate::relay::Relay> {
        match *self {}
    }
    pub async fn kill(&self, _: &[String]) -> Result<(), LaunchError> {
        match *self {}
    }
    pub async fn revive(&self, _: &[String]) -> Result<(), LaunchError> {
        match *self {}
    }
    pub async fn mark(&self) -> Result<(), LaunchError> {
        match *self {}
    }
    pub async fn exits(&self) -> Result<Vec<String>, LaunchError> {
        match *self {}
    }
    pub async fn exec(&self, _: &str, _: &str, _: Duration) -> Result<Ending, LaunchError> {
        match *self {}
    }
    pub async fn logs(&self) -> String {
        match *self {}
    }
}
