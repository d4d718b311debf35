//! The data folder of an embedded server.

use std::{fs, path::Path};

use underlay_server::{Server, Settings};
use underlay_testkit::records::lines;

use crate::host::{Client, items};

async fn start(data: &Path) -> anyhow::Result<Server> {
    Server::embedded(data, "127.0.0.1:0".parse().unwrap(), Settings::default()).await
}

#[tokio::test]
async fn the_first_start_makes_secrets_that_only_their_user_reads() {
    let dir = tempfile::tempdir().unwrap();
    let data = dir.path().join("new/data");
    let server = start(&data).await.unwrap();
    let token = server.admin_token().to_owned();
    assert!(
        token.starts_with("ul_") && fs::read_to_string(data.join("admin-token")).unwrap().trim() == token
    );
    #[cfg(unix)]
    for path in [data.clone(), data.join("admin-token"), data.join("signing-key")] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0, "{path:?}");
    }
    assert!(start(&data).await.err().unwrap().to_string().contains("another server"));
    server.shutdown().await;

    fs::remove_file(data.join("signing-key")).unwrap();
    assert!(start(&data).await.err().unwrap().to_string().contains("signing-key is missing"));
}

#[tokio::test]
async fn a_session_and_the_signing_key_survive_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let server = start(dir.path()).await.unwrap();
    let token = server.admin_token().to_owned();
    let client = Client::new(server.addr(), &token);
    let collection = client.create("data", false).await;
    client.push(&collection, items(), &lines(0..5, 0)).await.expect(201);
    let session = client.open(&collection, items()).await;
    client.upload(&session, lines(5..10, 0)).await.expect(200);
    server.shutdown().await;

    let server = start(dir.path()).await.unwrap();
    let client = Client::new(server.addr(), &token);
    client.upload(&session, lines(10..15, 0)).await.expect(200);
    assert_eq!(client.commit(&session).await.expect(201)["recordCount"], 15);
    let log = client.get(&format!("{collection}/log")).await.expect(200);
    assert_eq!(log["collection"]["keys"].as_array().unwrap().len(), 1);
}
