//! These modules help a verifier's author, without an app. They write a first verifier, and find
//! what is wrong with an existing one.

pub mod lint;
pub mod scaffold;
mod stub;
