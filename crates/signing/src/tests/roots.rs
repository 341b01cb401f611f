//! These tests cover how the current trusted roots are fetched.

use sigstore_verify::trust_root::{SigstoreInstance, TufBootstrap, TufConfig};

use super::*;

#[tokio::test]
async fn current_roots_count_only_as_their_repository_has_signed_them() {
    let folder = TempDir::new().unwrap();
    let target = folder.path().join("targets/trusted_root.json");
    fs::create_dir(folder.path().join("targets")).unwrap();
    fs::write(&target, SigstoreInstance::GitHub.embedded_trusted_root_json()).unwrap();
    let mut python = Command::new("python3");
    python.arg(blindgate_testkit::repository().join("tests/fakes/tuf.py")).arg(folder.path());
    let mut server = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let fetch = |keys: &[u8]| {
        let client = blindgate_web::client(&url.parse().unwrap()).unwrap();
        Roots::fetch(
            [TufConfig::custom(&url, TufBootstrap::trusted(keys)).with_http_client(client)],
        )
    };

    let keys = fs::read(folder.path().join("1.root.json")).unwrap();
    assert!(!fetch(&keys).await.unwrap().timestamp_authorities().is_empty());
    assert_refused(fetch(SigstoreInstance::GitHub.tuf_root()).await, "cannot be fetched");
    fs::write(&target, EMPTY_ROOT).unwrap();
    assert_refused(fetch(&keys).await, "cannot be fetched");
    server.wait().unwrap();
}
