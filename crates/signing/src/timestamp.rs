//! This module gets and verifies RFC 3161 timestamps. A timestamp is a third party's word that some
//! bytes existed at some time.

use reqwest::Url;
use sigstore_sign::tsa::{Error, TimestampClient, verify_timestamp_for_authority};
use sigstore_sign::types::{SignatureBytes, TimestampToken};

use crate::{Roots, excerpt, network, wrapping};

/// The public good authority, whose chain is in the embedded roots.
pub const TIMESTAMP_URL: &str = "https://timestamp.sigstore.dev/api/v1/timestamp";

/// Gets a timestamp for `bytes`, verifies it, and returns the whole `TimeStampResp`. The authority
/// is sent only the SHA-256 of `bytes`.
pub async fn timestamp(bytes: &[u8], url: &str, roots: &Roots) -> Result<Vec<u8>, String> {
    let address = (Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
        .ok_or("the timestamp authority's address is not an HTTP URL; correct it")?;
    let http = blindgate_web::client(&address)?;
    let stamped = SignatureBytes::from_bytes(bytes);
    let attempt = || async {
        let client = TimestampClient::builder(url).with_http_client(http.clone()).build()?;
        Ok(client.timestamp_signature(&stamped).await?)
    };
    let response = network::retried(attempt).await.map_err(|failure| {
        format!(
            "{} gave no timestamp ({}); {}",
            address.origin().ascii_serialization(),
            excerpt(&failure.cause),
            failure.remedy("check that the URL is that of an RFC 3161 authority")
        )
    })?;
    // The client checks the imprint and the nonce, but not the signature.
    timestamp_time(bytes, response.as_bytes(), roots)?;
    Ok(response.into_bytes())
}

/// Verifies that `response` is a trusted authority's timestamp for `bytes`, and returns its time.
pub fn timestamp_time(
    bytes: &[u8],
    response: &[u8],
    roots: &Roots,
) -> Result<jiff::Timestamp, String> {
    let token = TimestampToken::from_bytes(response);
    let stamped = SignatureBytes::from_bytes(bytes);
    let authorities = roots.timestamp_authorities();
    let damaged = |problem| format!("the timestamp {problem}; restore it as the authority sent it");
    let mut refusal = "no trusted authority signed the timestamp; if it is unchanged, give a \
                       trusted root that holds its authority, which must sign with ECDSA"
        .to_owned();
    for authority in &authorities {
        match verify_timestamp_for_authority(&token, &stamped, authority) {
            Ok(time) => {
                return wrapping::check(response, &authorities).map(|()| time).map_err(damaged);
            }
            Err(Error::HashMismatch { .. }) => {
                return Err("the timestamp is for other content; restore the content and the \
                            timestamp as they were made"
                    .into());
            }
            Err(Error::Parse(_) | Error::NotGranted { .. } | Error::NoToken | Error::NoTstInfo) => {
                return Err(damaged(wrapping::MALFORMED));
            }
            Err(error @ Error::TimestampOutsideValidity { .. }) => {
                refusal = format!("the {error}; give a current trusted root");
            }
            Err(_) => {}
        }
    }
    Err(refusal)
}
