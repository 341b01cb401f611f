//! Signs the body of a webhook with HMAC-SHA256, in the form that the contract gives.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use blindgate_contract::Signature;
use hmac::{Hmac, Mac};
use sha2::Sha256;

/// The header's name and value. `time` is in Unix seconds.
pub(super) fn header(
    signature: &Signature,
    key: &str,
    body: &str,
    time: i64,
) -> Option<(String, String)> {
    let fill = |template: Option<&str>, usual: &str| {
        template.unwrap_or(usual).replace("{time}", &time.to_string())
    };
    let message = fill(signature.message.as_deref(), "{body}").replace("{body}", body);
    // HMAC takes a key of any length.
    let code = Hmac::<Sha256>::new_from_slice(key.as_bytes())
        .ok()?
        .chain_update(message)
        .finalize()
        .into_bytes();
    let value = fill(signature.value.as_deref(), "{hex}");
    let value = value
        .replace("{hex}", &hex::encode(code))
        .replace("{base64}", &BASE64_STANDARD.encode(code));
    Some((signature.header.clone(), value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_openssl_and_leaves_the_body_alone() {
        let (message, value) = (Some("{time}.{body}".into()), Some("t={time},v1={hex}".into()));
        let (_, signed) =
            header(&Signature { header: "X".into(), message, value }, "key", "{time}", 7).unwrap();
        let script = "printf '7.{time}' | openssl dgst -sha256 -hmac key -r";
        let theirs = std::process::Command::new("sh").args(["-c", script]).output().unwrap().stdout;
        assert_eq!(signed, format!("t=7,v1={}", String::from_utf8_lossy(&theirs[..64])));
    }
}
