//! `kill -9` of the embedded server, at each stage of one push.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use underlay_store::{Folder, Store};

use super::{
    process::{Process, TOKEN, serve},
    workload::{assert_cleared, assert_committed, batches, begin, start_commit, status_when, upload},
};

/// Returns once the server is reading a batch that will never end.
async fn send_half(server: &Process, session: &str, batch: usize) -> TcpStream {
    let (mut stream, lines) = (TcpStream::connect(server.addr).await.unwrap(), &batches()[batch]);
    let head = format!(
        "POST {session}/records HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\
         Idempotency-Key: {batch}\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        lines.len()
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut answer = [0; 12];
    stream.read_exact(&mut answer).await.unwrap();
    assert_eq!(&answer, b"HTTP/1.1 100");
    stream.write_all(&lines.as_bytes()[..lines.len() / 2]).await.unwrap();
    stream
}

/// Makes whoever opens a file wait, by putting a pipe in its place. Returns the way to undo that.
fn block(file: PathBuf, spare: &Path) -> impl FnOnce() + use<> {
    let aside = spare.join("aside");
    fs::rename(&file, &aside).unwrap();
    assert!(Command::new("mkfifo").arg(&file).status().unwrap().success());
    move || fs::rename(aside, file).unwrap()
}

#[tokio::test]
async fn killed_during_upload_build_and_publication_it_makes_the_version_once() {
    let dir = tempfile::tempdir().unwrap();
    let repository = dir.path().join("repository");
    let start = async || Process::start(serve(dir.path()).env("UNDERLAY_JOBS", "8")).await;

    let mut server = start().await;
    let session = begin(&server.client).await;
    upload(&server.client, &session, 0).await.expect(200);
    let _unfinished = send_half(&server, &session, 1).await;
    server.kill();

    server = start().await;
    assert_eq!(server.client.get(&session).await.expect(200)["records_received"], 3000);
    for batch in 1..3 {
        upload(&server.client, &session, batch).await.expect(200);
    }
    let bodies = fs::read_dir(repository.join("bodies")).unwrap().map(|entry| entry.unwrap().path());
    let unblock = block(bodies.max_by_key(|body| body.metadata().unwrap().len()).unwrap(), dir.path());
    start_commit(&server.client, &session).await;
    let building =
        status_when(&server.client, &session, |status| status["progress"]["units"]["done"] != 0).await;
    assert_eq!(building["progress"]["phase"], "building");
    server.kill();
    unblock();

    // A publication reads this once its version is in the catalog, and before it writes the log.
    let collection = fs::read_dir(repository.join("collections")).unwrap().next().unwrap().unwrap().path();
    let unblock = block(collection.join("head.json"), dir.path());
    server = start().await;
    status_when(&server.client, &session, |status| status["progress"]["phase"] == "publishing").await;
    server.kill();
    unblock();

    server = start().await;
    let store = Store::new(Folder::new(&repository));
    let status = assert_committed(&server.client, &session, &store).await;
    assert_eq!(server.client.commit(&session).await.expect(201), status["result"]);
    assert_cleared(&store).await;
}
