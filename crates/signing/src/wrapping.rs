//! The parts of an RFC 3161 response that its signature does not cover.
//!
//! They prove nothing, so `sigstore-tsa` skips them. They are held here to the values that the
//! signed parts imply, so that a changed byte is refused wherever it lies.

use sigstore_verify::trust_root::TsaAuthority;

pub(super) const MALFORMED: &str = "is not a well-formed RFC 3161 response";

const OCTET_STRING: u8 = 0x04;
const SEQUENCE: u8 = 0x30;
const CERTIFICATES: u8 = 0xa0;
const GRANTED: &[u8] = b"\x02\x01\x00";
/// The next byte is 1, 2 or 3 for SHA-256, SHA-384 or SHA-512.
const SHA2: &[u8] = b"\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02";
/// The next byte is 2, 3 or 4 for the same.
const ECDSA_WITH_SHA2: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03";
/// Some authorities name the kind of key where the signature's algorithm belongs.
const EC_PUBLIC_KEY: &[u8] = b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01";

/// One DER element.
#[derive(Clone, Copy)]
struct Element<'a> {
    tag: u8,
    whole: &'a [u8],
    content: &'a [u8],
}

/// The error completes a sentence about the timestamp.
pub(super) fn check(response: &[u8], authorities: &[TsaAuthority]) -> Result<(), &'static str> {
    let is_trusted = |certificate: &Element| {
        (authorities.iter())
            .flat_map(|chain| chain.intermediates.iter().chain([&chain.leaf, &chain.root]))
            .any(|trusted| trusted.as_bytes() == certificate.whole)
    };
    if certificates_of_well_formed(response).ok_or(MALFORMED)?.iter().all(is_trusted) {
        Ok(())
    } else {
        Err("carries a certificate that the trusted root lacks")
    }
}

/// The names follow RFC 3161, section 2.4.2, and RFC 5652, section 5.
fn certificates_of_well_formed(response: &[u8]) -> Option<Vec<Element<'_>>> {
    let [response] = exactly(response)?;
    let [status, token] = exactly(response.content)?;
    let [_content_type, content] = exactly(token.content)?;
    let [signed_data] = exactly(content.content)?;
    let fields = elements(signed_data.content)?;
    let [version, digests, encapsulated, optional @ .., signers] = fields.as_slice() else {
        return None;
    };
    let [_content_type, content] = exactly(encapsulated.content)?;
    let [tst_info] = exactly(content.content)?;
    let [signer] = exactly(signers.content)?;
    let [signer_version, signer_id, digest, _attributes, algorithm, _signature] =
        exactly(signer.content)?;
    let hash = digest.content.strip_prefix(SHA2)?.first()?;

    let as_implied = status.content.starts_with(GRANTED)
        && version.content == [3]
        && digests.content == digest.whole
        && tst_info.tag == OCTET_STRING
        && signer_version.content == [if signer_id.tag == SEQUENCE { 1 } else { 3 }]
        && (algorithm.content == EC_PUBLIC_KEY
            || algorithm.content.strip_prefix(ECDSA_WITH_SHA2) == Some(&[hash.checked_add(1)?]));
    match optional {
        [] if as_implied => Some(Vec::new()),
        [set] if as_implied && set.tag == CERTIFICATES => elements(set.content),
        _ => None,
    }
}

fn exactly<const N: usize>(der: &[u8]) -> Option<[Element<'_>; N]> {
    elements(der)?.try_into().ok()
}

fn elements(mut der: &[u8]) -> Option<Vec<Element<'_>>> {
    let mut found = Vec::new();
    while !der.is_empty() {
        let (head, length) = match *der {
            [_, length @ ..=0x7f, ..] => (2, usize::from(length)),
            [_, 0x81, length, ..] => (3, usize::from(length)),
            [_, 0x82, high, low, ..] => (4, usize::from(u16::from_be_bytes([high, low]))),
            _ => return None,
        };
        let (whole, rest) = der.split_at_checked(head + length)?;
        found.push(Element { tag: whole[0], whole, content: &whole[head..] });
        der = rest;
    }
    Some(found)
}
