//! Checks the parts of an RFC 3161 timestamp response that its signature does not cover.
//!
//! They prove nothing, so `sigstore-tsa` skips them. They are held here to the values that the
//! signed parts imply, so that a changed byte is refused wherever it lies.

use der::asn1::AnyRef;
use der::{Decode, Reader, SliceReader, Tag, TagNumber, Tagged};
use sigstore_verify::trust_root::TsaAuthority;

pub(super) const MALFORMED: &str = "is not a well-formed RFC 3161 response";

const CERTIFICATES: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber(0) };
/// The integer 0, which is the status of a request that was granted.
const GRANTED: &[u8] = b"\x02\x01\x00";
/// The start of a hash's identifier. The next byte is 1, 2 or 3 for SHA-256, SHA-384 or SHA-512.
const SHA2: &[u8] = b"\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02";
/// The start of a signature algorithm's identifier. The next byte is 2, 3 or 4 for those hashes.
const ECDSA_WITH_SHA2: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03";
/// Some authorities name the kind of key where the signature's algorithm belongs.
const EC_PUBLIC_KEY: &[u8] = b"\x06\x07\x2a\x86\x48\xce\x3d\x02\x01";

/// Checks that `response` is well formed and carries only certificates of `authorities`. The error
/// completes a sentence about the timestamp.
pub(super) fn check(response: &[u8], authorities: &[TsaAuthority]) -> Result<(), &'static str> {
    let is_trusted = |certificate: &AnyRef| {
        (authorities.iter())
            .flat_map(|chain| chain.intermediates.iter().chain([&chain.leaf, &chain.root]))
            .any(|trusted| AnyRef::from_der(trusted.as_bytes()) == Ok(*certificate))
    };
    if certificates_of_well_formed(response).ok_or(MALFORMED)?.iter().all(is_trusted) {
        Ok(())
    } else {
        Err("carries a certificate that the trusted root lacks")
    }
}

/// The certificates in `response`, or `None` if an unsigned part is not what it must be. The names
/// follow RFC 3161, section 2.4.2, and RFC 5652, section 5.
fn certificates_of_well_formed(response: &[u8]) -> Option<Vec<AnyRef<'_>>> {
    let [response] = exactly(response)?;
    let [status, token] = exactly(response.value())?;
    let [_content_type, content] = exactly(token.value())?;
    let [signed_data] = exactly(content.value())?;
    let fields = elements(signed_data.value())?;
    let [version, digests, encapsulated, optional @ .., signers] = fields.as_slice() else {
        return None;
    };
    let [_content_type, content] = exactly(encapsulated.value())?;
    let [tst_info] = exactly(content.value())?;
    let [signer] = exactly(signers.value())?;
    let [signer_version, signer_id, digest, _attributes, algorithm, _signature] =
        exactly(signer.value())?;
    let [listed_digest] = exactly(digests.value())?;
    let hash = digest.value().strip_prefix(SHA2)?.first()?;

    let as_implied = status.value().starts_with(GRANTED)
        && version.value() == [3]
        && listed_digest == digest
        && tst_info.tag() == Tag::OctetString
        && signer_version.value() == [if signer_id.tag() == Tag::Sequence { 1 } else { 3 }]
        && (algorithm.value() == EC_PUBLIC_KEY
            || algorithm.value().strip_prefix(ECDSA_WITH_SHA2) == Some(&[hash.checked_add(1)?]));
    match optional {
        [] if as_implied => Some(Vec::new()),
        [set] if as_implied && set.tag() == CERTIFICATES => elements(set.value()),
        _ => None,
    }
}

/// The elements in `der`, if there are `N` of them.
fn exactly<const N: usize>(der: &[u8]) -> Option<[AnyRef<'_>; N]> {
    elements(der)?.try_into().ok()
}

/// The elements that follow each other in `der`, with their contents left unread.
fn elements(der: &[u8]) -> Option<Vec<AnyRef<'_>>> {
    let mut reader = SliceReader::new(der).ok()?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.decode().ok())).collect()
}
