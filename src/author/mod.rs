//! These modules help a verifier's author. They write a first verifier, from a description or from the app
//! itself, and find what is wrong with an existing one.

pub mod discover;
pub mod draft;
pub mod lint;
mod logins;
pub mod scaffold;
mod stub;
pub mod test_runners;
