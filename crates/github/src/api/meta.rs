//! This module reads GitHub's `/meta` endpoint.

use http::Method;
use serde::Deserialize;

use super::GitHub;
use crate::Error;

impl GitHub {
    /// The host keys of GitHub's SSH server, each as `TYPE BASE64`.
    pub async fn ssh_keys(&self) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct Meta {
            ssh_keys: Vec<String>,
        }
        let call = self.transport.call(Method::GET, "/meta", "metadata: read");
        let meta: Meta = self.retry_policy.run(|| async { self.send(&call).await?.json() }).await?;
        Ok(meta.ssh_keys)
    }
}
