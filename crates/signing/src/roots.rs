//! This module reads the Sigstore trusted roots against which bundles and timestamps are verified.

use std::fmt;

use sigstore_verify::Verifier;
use sigstore_verify::trust_root::{SigstoreInstance, TrustedRoot, TsaAuthority, TufConfig};

use crate::excerpt;

const MEDIA_TYPE_PREFIX: &str = "application/vnd.dev.sigstore.trustedroot";
const INSTANCES: [SigstoreInstance; 2] = [SigstoreInstance::PublicGood, SigstoreInstance::GitHub];

/// The trusted roots of one or more Sigstore instances. They are never merged, so that what one of
/// them demands cannot be met, or waived, by another.
#[derive(Clone, Debug)]
pub struct Roots(pub(super) Vec<TrustedRoot>);

impl Roots {
    /// The public good instance and GitHub's, as they were when this program was built.
    pub fn embedded() -> Result<Self, String> {
        Self::parse(&INSTANCES.map(SigstoreInstance::embedded_trusted_root_json).join("\n"))
    }

    /// The same as they are today, from their TUF repositories. The built-in TUF keys must vouch for them.
    pub async fn current() -> Result<Self, String> {
        Self::fetch(INSTANCES.map(SigstoreInstance::tuf_config)).await
    }

    pub(super) async fn fetch(
        repositories: impl IntoIterator<Item = TufConfig>,
    ) -> Result<Self, String> {
        let mut roots = Vec::new();
        for repository in repositories {
            roots.push(TrustedRoot::from_tuf(repository.without_cache()).await.map_err(
                |error| {
                    format!(
                        "the current trusted roots cannot be fetched ({}); check the network",
                        excerpt(error)
                    )
                },
            )?);
        }
        Ok(Self(roots))
    }

    /// Reads one trusted root, or several in a row as `gh attestation trusted-root` prints them.
    pub fn parse(json: &str) -> Result<Self, String> {
        let roots = serde_json::Deserializer::from_str(json.trim_start_matches('\u{feff}'))
            .into_iter::<TrustedRoot>()
            .collect::<Result<Vec<_>, _>>()
            .map_err(unusable)?;
        if roots.is_empty() {
            return Err(unusable("it is empty"));
        }
        for root in &roots {
            if !root.media_type.starts_with(MEDIA_TYPE_PREFIX) {
                return Err(unusable(format!("its media type is {}", root.media_type)));
            }
            Verifier::new(root).map_err(unusable)?;
        }
        Ok(Self(roots))
    }

    pub(super) fn timestamp_authorities(&self) -> Vec<TsaAuthority> {
        self.0.iter().flat_map(TrustedRoot::tsa_authorities).collect()
    }
}

fn unusable(cause: impl fmt::Display) -> String {
    format!(
        "the trusted root cannot be used ({}); give a file such as `gh attestation trusted-root` \
         prints",
        excerpt(cause)
    )
}
