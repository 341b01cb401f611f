//! This module verifies a Sigstore bundle, offline.
//!
//! The bundle, the expected signer and the trusted roots come in. The signed statement and the
//! signer's name come out.

use sigstore_verify::crypto::verify_signature;
use sigstore_verify::trust_root::TrustedRoot;
use sigstore_verify::types::{
    Bundle, DsseEnvelope, Sha256Hash, SignatureContent, Statement, VerificationMaterialContent,
};
use sigstore_verify::{
    Error, PublicKeyVerificationPolicy, VerificationPolicy, VerificationResult, verify,
};

use crate::spelling::{self, altered};
use crate::{PAYLOAD_TYPE, Roots, excerpt, key, wrapping};

/// The signer that a bundle must have: a public key, or a workflow's identity.
#[derive(Clone, Debug)]
pub enum Signatory {
    Key {
        pem: String,
    },
    /// A reusable workflow has the same `identity` whoever calls it, so `repository` (as
    /// `owner/name` or as a URL) says for whom it must have run.
    Identity {
        identity: String,
        issuer: String,
        repository: Option<String>,
    },
}

/// The content of a bundle whose signature has been verified.
#[derive(Clone, Debug)]
pub struct Opened {
    pub statement: Vec<u8>,
    /// The identity, or `key sha256:` and the digest of the public key.
    pub signer: String,
}

/// Extracts a bundle's statement without verifying it. Use it only for display: anyone may have
/// written it.
pub fn unchecked_statement(bundle: &str) -> Result<Vec<u8>, String> {
    match spelling::parse(bundle)?.content {
        SignatureContent::DsseEnvelope(envelope) => Ok(envelope.payload.as_bytes().to_vec()),
        _ => Err("the bundle holds no statement".into()),
    }
}

/// Checks the signature, the signer and the payload type. The statement, with its type and its
/// subjects, is for the caller to check.
pub fn open(bundle: &str, signatory: &Signatory, roots: &Roots) -> Result<Opened, String> {
    let bundle = spelling::parse(bundle)?;
    let envelope = match &bundle.content {
        SignatureContent::DsseEnvelope(envelope) if envelope.payload_type == PAYLOAD_TYPE => {
            envelope
        }
        _ => return Err("the bundle holds no in-toto statement; give an attestation".into()),
    };
    if !envelope.signature.keyid.is_empty() {
        return Err(altered("its signature has a `keyid`"));
    }
    let signer = match signatory {
        Signatory::Key { pem } => check_key(&bundle, envelope, pem, roots)?,
        Signatory::Identity { identity, issuer, repository } => {
            let proof = check_identity(&bundle, envelope, identity, issuer, roots)?;
            if let Some(repository) = repository {
                check_repository(&proof, repository)?;
            }
            identity.clone()
        }
    };
    let authorities = roots.timestamp_authorities();
    for stamp in &bundle.verification_material.timestamp_verification_data.rfc3161_timestamps {
        wrapping::check(stamp.signed_timestamp.as_bytes(), &authorities)
            .map_err(|problem| altered(&format!("its timestamp {problem}")))?;
    }
    Ok(Opened { statement: envelope.payload.as_bytes().to_vec(), signer })
}

fn check_key(
    bundle: &Bundle,
    envelope: &DsseEnvelope,
    pem: &str,
    roots: &Roots,
) -> Result<String, String> {
    let (public, algorithm) = key::parse_public(pem)?;
    let name = key::name(&public);
    let material = &bundle.verification_material;
    let VerificationMaterialContent::PublicKey(named) = &material.content else {
        return Err("the bundle was signed keyless; verify it by identity, not by a key".into());
    };
    let scheme = algorithm.default_signing_scheme();
    let signed = verify_signature(&public, &envelope.pae(), &envelope.signature.sig, scheme);
    match (signed.is_ok(), named.hint == key::hint(&public)) {
        (true, true) => {}
        (true, false) => return Err(altered("it names another key than the one that signed")),
        (false, true) => return Err(altered("the signature does not match the statement")),
        (false, false) => {
            return Err(format!("the bundle was not signed by {name}; give its signer's key"));
        }
    }

    // A signature by key needs no log entry or timestamp, and `sigstore-verify` refuses a bundle
    // that has neither. But if the bundle has one, it must verify.
    if is_logged(bundle) || !material.timestamp_verification_data.rfc3161_timestamps.is_empty() {
        let subject = first_subject(envelope)?;
        let policy = PublicKeyVerificationPolicy::new(public);
        let policy = if is_logged(bundle) { policy } else { policy.skip_tlog_unsafe() };
        under_any_root(bundle, roots, |root| verify(subject, bundle, &policy, root))?;
    }
    Ok(name)
}

fn check_identity(
    bundle: &Bundle,
    envelope: &DsseEnvelope,
    identity: &str,
    issuer: &str,
    roots: &Roots,
) -> Result<VerificationResult, String> {
    if bundle.signing_certificate().is_none() {
        return Err("the bundle was signed by a key; verify it with that public key".into());
    }
    let subject = first_subject(envelope)?;
    under_any_root(bundle, roots, |root| {
        let mut policy = VerificationPolicy::new(identity, issuer);
        if root.ctlogs.is_empty() {
            policy = policy.skip_sct();
        }
        // A root with a log demands an entry. Under a root without one, any entry must fail.
        if root.tlogs.is_empty() && !is_logged(bundle) {
            policy = policy.skip_tlog_unsafe();
        }
        verify(subject, bundle, &policy, root)
    })
}

fn check_repository(proof: &VerificationResult, wanted: &str) -> Result<(), String> {
    let source = proof.certificate().and_then(|c| c.ci_claims.source_repository_uri.as_deref());
    let path = source.and_then(|url| url.splitn(4, '/').nth(3));
    // GitHub's names ignore case.
    if [source, path].into_iter().flatten().any(|name| name.eq_ignore_ascii_case(wanted)) {
        return Ok(());
    }
    Err(format!(
        "the bundle was signed for {}, not for {wanted}; give that repository's attestation",
        excerpt(source.unwrap_or("no repository"))
    ))
}

fn under_any_root(
    bundle: &Bundle,
    roots: &Roots,
    check: impl Fn(&TrustedRoot) -> Result<VerificationResult, Error>,
) -> Result<VerificationResult, String> {
    let mut refusals = Vec::new();
    for root in &roots.0 {
        match check(root) {
            Ok(proof) => return Ok(proof),
            Err(error) => refusals.push((root, error)),
        }
    }
    // Report the refusal of the instance that the bundle most likely came from.
    let closest = refusals.into_iter().min_by_key(|(root, error)| {
        let other_signer =
            matches!(error, Error::IdentityMismatch { .. } | Error::IssuerMismatch { .. });
        (!other_signer, root.tlogs.is_empty() == is_logged(bundle))
    });
    Err(closest.map_or_else(
        || "no root is trusted; give one".into(),
        |(root, error)| explain(root, &error),
    ))
}

fn explain(root: &TrustedRoot, error: &Error) -> String {
    let cause = excerpt(error);
    let newest =
        root.certificate_authorities.iter().filter_map(|it| it.valid_for).map(|it| it.start).max();
    let age = newest
        .map(|it| format!(", whose newest authority is from {},", it.strftime("%Y-%m-%d")))
        .unwrap_or_default();
    match error {
        Error::IdentityMismatch { .. } | Error::IssuerMismatch { .. } => {
            format!("someone else signed the bundle ({cause}); check whom you expect")
        }
        Error::SignatureInvalid { .. } => altered("the signature does not match the statement"),
        _ => format!(
            "the trusted root does not vouch for the bundle ({cause}); if that is unchanged, the root{age} may be \
             too old, so add --refresh-roots or give the current one"
        ),
    }
}

fn is_logged(bundle: &Bundle) -> bool {
    !bundle.verification_material.tlog_entries.is_empty()
}

/// The statement's first SHA-256 subject. `sigstore-verify` insists on an artifact, so it gets
/// this.
fn first_subject(envelope: &DsseEnvelope) -> Result<Sha256Hash, String> {
    serde_json::from_slice::<Statement>(envelope.payload.as_bytes())
        .ok()
        .and_then(|statement| statement.subject.iter().find_map(|subject| subject.digest.sha256))
        .ok_or_else(|| {
            "the bundle holds no statement with a sha256 subject; give an unchanged attestation"
                .into()
        })
}
