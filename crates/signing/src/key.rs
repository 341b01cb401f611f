//! This module makes, reads and writes long-lived P-256 signing keys, and signs with them.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use sigstore::crypto::signing_key::ecdsa::{ECDSAKeys, EllipticCurve};
use sigstore::crypto::signing_key::kdf;
use sigstore::errors::SigstoreError;
use sigstore_verify::bundle::{BundleV03, VerificationMaterialV03};
use sigstore_verify::crypto::{KeyAlgorithm, KeyPair};
use sigstore_verify::types::{
    Bundle, DerPublicKey, DsseEnvelope, DsseSignature, KeyId, PayloadBytes, SignatureContent, pae,
};

use crate::PAYLOAD_TYPE;

const MAKE_ONE: &str = "give a P-256 private key, such as `cosign generate-key-pair` makes";

/// A P-256 key pair that signs statements. Its `Debug` shows only the public key's digest.
pub struct Key {
    pkcs8: Vec<u8>,
    pair: KeyPair,
    public: DerPublicKey,
}

impl Key {
    pub fn generate() -> Result<Self, String> {
        let pkcs8 = ECDSAKeys::new(EllipticCurve::P256)
            .and_then(|keys| keys.as_inner().private_key_to_der())
            .map_err(|_| "cannot draw a key; check the machine's source of random numbers")?;
        Self::from_pkcs8(pkcs8.to_vec())
    }

    /// Reads PKCS#8, SEC1 or a key that cosign encrypted. No password means the empty one.
    pub fn parse(pem: &str, password: Option<&str>) -> Result<Self, String> {
        let blocks = pem_blocks(pem);
        let Some((label, body)) = blocks.iter().find(|(label, _)| label.ends_with("PRIVATE KEY"))
        else {
            return Err(if blocks.iter().any(|(label, _)| label.ends_with("PUBLIC KEY")) {
                "the signing key is a public key; give the private key that belongs to it".into()
            } else {
                format!("the signing key is not a whole PEM private key; {MAKE_ONE}")
            });
        };
        if *label == "ENCRYPTED PRIVATE KEY" || body.contains("Proc-Type:") {
            return Err("the signing key is encrypted in OpenSSL's format; decrypt it with \
                        `openssl pkey`, and encrypt it again with `cosign import-key-pair`"
                .into());
        }
        let der = STANDARD.decode(body).map_err(|_| damaged())?;
        Self::from_pkcs8(match *label {
            "ENCRYPTED SIGSTORE PRIVATE KEY" | "ENCRYPTED COSIGN PRIVATE KEY" => {
                decrypt(&der, password.unwrap_or_default())?
            }
            "EC PRIVATE KEY" => pkcs8_of_sec1(&der).ok_or_else(not_p256)?,
            _ => der,
        })
    }

    pub fn public_pem(&self) -> String {
        pem_block("PUBLIC KEY", self.public.as_bytes())
    }

    /// The private key as unencrypted PKCS#8 PEM.
    pub fn private_pem(&self) -> Result<String, String> {
        Ok(pem_block("PRIVATE KEY", &self.pkcs8))
    }

    fn from_pkcs8(pkcs8: Vec<u8>) -> Result<Self, String> {
        let pair = KeyPair::from_pkcs8_der(&pkcs8).map_err(|_| not_p256())?;
        let public = pair.public_key_der().map_err(|_| not_p256())?;
        Ok(Self { pkcs8, pair, public })
    }

    pub(super) fn sign(&self, statement: &[u8]) -> Result<Bundle, String> {
        let signature = (self.pair.sign(&pae(PAYLOAD_TYPE, statement)))
            .map_err(|cause| format!("the key cannot sign ({cause}); {MAKE_ONE}"))?;
        let envelope = DsseEnvelope::new(
            PAYLOAD_TYPE,
            PayloadBytes::from_bytes(statement),
            DsseSignature::new(signature, KeyId::default()),
        );
        let material = VerificationMaterialV03::PublicKey { hint: hint(&self.public) };
        Ok(BundleV03::new(material, SignatureContent::DsseEnvelope(envelope)).into_bundle())
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name(&self.public))
    }
}

pub(super) fn parse_public(pem: &str) -> Result<(DerPublicKey, KeyAlgorithm), String> {
    let blocks = pem_blocks(pem);
    if blocks.iter().any(|(label, _)| label.ends_with("PRIVATE KEY")) {
        return Err("the key to verify with is a private key; give its public key".into());
    }
    (blocks.iter().find(|(label, _)| *label == "PUBLIC KEY"))
        .and_then(|(_, body)| DerPublicKey::from_base64(body).ok())
        .and_then(|key| KeyAlgorithm::from_spki(&key).ok().map(|algorithm| (key, algorithm)))
        .ok_or_else(|| {
            "the key to verify with is not a PEM public key; give the signer's `.pub` file".into()
        })
}

/// The hint by which a Sigstore bundle names its key: its SHA-256 in base64, as cosign writes it.
pub(super) fn hint(key: &DerPublicKey) -> String {
    STANDARD.encode(Sha256::digest(key.as_bytes()))
}

pub(super) fn name(key: &DerPublicKey) -> String {
    format!("key sha256:{}", hex::encode(Sha256::digest(key.as_bytes())))
}

fn damaged() -> String {
    "the signing key is damaged; copy it again from where it was made".into()
}

fn not_p256() -> String {
    format!("the signing key is damaged or is not a P-256 key; {MAKE_ONE}")
}

fn decrypt(sealed: &[u8], password: &str) -> Result<Vec<u8>, String> {
    // The `sigstore` crate panics on a nonce of any other length.
    const NONCE_BYTES: usize = 24;
    serde_json::from_slice::<serde_json::Value>(sealed)
        .ok()
        .and_then(|file| STANDARD.decode(file["cipher"]["nonce"].as_str()?).ok())
        .filter(|nonce| nonce.len() == NONCE_BYTES)
        .ok_or_else(damaged)?;
    kdf::decrypt(sealed, password.as_bytes()).map_err(|cause| match cause {
        // The crate reports a wrong password as a failure to encrypt.
        SigstoreError::PrivateKeyEncryptError(_) if password.is_empty() => {
            "the signing key is encrypted; give its password".into()
        }
        SigstoreError::PrivateKeyEncryptError(_) => {
            "the password does not open the signing key; give the one it was made with".into()
        }
        SigstoreError::PrivateKeyDecryptError(_) => {
            format!("the signing key is not encrypted with cosign's usual settings; {MAKE_ONE}")
        }
        _ => damaged(),
    })
}

/// Converts a SEC1 key to PKCS#8, which is the same key behind a header that names the curve.
fn pkcs8_of_sec1(sec1: &[u8]) -> Option<Vec<u8>> {
    const VERSION_AND_P256: &[u8] = b"\x02\x01\x00\x30\x13\
        \x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07";
    let element = |tag: u8, content: &[u8]| {
        let length = u8::try_from(content.len()).ok()?;
        let head: &[u8] = if length < 0x80 { &[tag, length] } else { &[tag, 0x81, length] };
        Some([head, content].concat())
    };
    element(0x30, &[VERSION_AND_P256, &element(0x04, sec1)?].concat())
}

/// The label and the base64 body of each PEM block. Keys travel through editors and CI secrets, so
/// all white space and whatever surrounds a block is ignored.
fn pem_blocks(text: &str) -> Vec<(&str, String)> {
    (text.split("-----BEGIN ").skip(1))
        .filter_map(|block| {
            let (label, rest) = block.split_once("-----")?;
            let (body, _) = rest.split_once(&format!("-----END {label}-----"))?;
            Some((label, body.split_whitespace().collect()))
        })
        .collect()
}

fn pem_block(label: &str, der: &[u8]) -> String {
    const BYTES_PER_LINE: usize = 48;
    let lines: Vec<_> = der.chunks(BYTES_PER_LINE).map(|line| STANDARD.encode(line)).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}
