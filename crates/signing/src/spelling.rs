//! This module parses Sigstore bundles strictly.
//!
//! A signature covers the payload and not the JSON around it, and Sigstore's parser skips what it
//! does not know. So a bundle is serialized again after parsing, and refused if the original held
//! anything more.

use serde_json::Value;
use sigstore_verify::types::{Bundle, MediaType};

use crate::excerpt;

/// Splits a file that holds one bundle, or several in a row, into its bundles.
pub fn split(text: &str) -> Result<Vec<String>, String> {
    let mut bundles = Vec::new();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut start = 0;
    while let Some(value) = values.next() {
        let problem = match value {
            Ok(Value::Object(_)) => {
                bundles.push(text[start..values.byte_offset()].trim().to_owned());
                start = values.byte_offset();
                continue;
            }
            Ok(_) => "is not a JSON object".to_owned(),
            Err(cause) => format!("is not JSON ({cause})"),
        };
        let number = bundles.len() + 1;
        return Err(format!("bundle {number} of the file {problem}; fetch the file again"));
    }
    if bundles.is_empty() {
        return Err("the file holds no bundle; give the `.sigstore.json` file of a run".into());
    }
    Ok(bundles)
}

pub(super) fn parse(text: &str) -> Result<Bundle, String> {
    let malformed = |cause: serde_json::Error| {
        let cause = excerpt(cause);
        format!("this is not a Sigstore bundle ({cause}); give the file as it was signed")
    };
    let given: Value = serde_json::from_str(text).map_err(malformed)?;
    let bundle: Bundle = serde_json::from_str(text).map_err(malformed)?;
    if bundle.media_type != MediaType::Bundle0_3 {
        return Err("the bundle is not of version 0.3; give one that blindgate signed".into());
    }
    if let Some(path) = first_surplus(&given, &serde_json::to_value(&bundle).map_err(malformed)?) {
        return Err(altered(&format!("`{}` is unknown or oddly written", excerpt(path))));
    }
    // Other clients escape the `=` of base64 or the dash of a checkpoint in what they log.
    let mut text = text.to_owned();
    if !bundle.verification_material.tlog_entries.is_empty() {
        text = text.replace(r"\u003d", "=").replace(r"\u2014", "\u{2014}");
    }
    if !without_space(&text).eq(without_space(&given.to_string())) {
        return Err(altered("it repeats a field or has a needless escape"));
    }
    Ok(bundle)
}

pub(super) fn altered(sign: &str) -> String {
    format!("the bundle was changed after it was signed ({sign}); fetch the original again")
}

/// The path of the first thing in `given` that did not survive parsing.
fn first_surplus(given: &Value, kept: &Value) -> Option<String> {
    match (given, kept) {
        (Value::Object(given), Value::Object(kept)) => given.iter().find_map(|(name, value)| {
            let below = match kept.get(name) {
                _ if is_spelled_out_default(name, value) => None,
                Some(kept) => first_surplus(value, kept),
                None => Some(String::new()),
            };
            below.map(|path| format!(".{name}{path}"))
        }),
        (Value::Array(given), Value::Array(kept)) if given.len() == kept.len() => {
            (given.iter().zip(kept).enumerate()).find_map(|(index, (given, kept))| {
                first_surplus(given, kept).map(|path| format!("[{index}]{path}"))
            })
        }
        _ => (given != kept).then(String::new),
    }
}

/// Protobuf's JSON may write a field that is not set, and other Sigstore clients do.
fn is_spelled_out_default(name: &str, value: &Value) -> bool {
    match name {
        "keyid" => value == "",
        "integratedTime" => value == "0",
        "rfc3161Timestamps" => value.as_array().is_some_and(Vec::is_empty),
        "inclusionPromise" | "timestampVerificationData" => value.is_null(),
        _ => false,
    }
}

fn without_space(json: &str) -> impl Iterator<Item = u8> {
    json.bytes().filter(|byte| !byte.is_ascii_whitespace())
}
