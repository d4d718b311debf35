//! The embedded server on a real file system that fills up, and on one that loses power.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use underlay_store::{Folder, Store};
use underlay_testkit::http::items;

use super::{
    process::{Process, serve_on_mount},
    workload::{C, HASHES, assert_cleared, assert_committed, assert_versions, begin, stage, upload},
};

/// A path in the server's own mount namespace.
fn inside(server: &Process, path: &Path) -> PathBuf {
    format!("/proc/{}/root{}", server.id(), path.display()).into()
}

fn store(server: &Process, mount: &Path) -> Store {
    Store::new(Folder::new(inside(server, &mount.join("data/repository"))))
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_full_file_system_is_named_and_loses_nothing_acknowledged() {
    let dir = tempfile::tempdir().unwrap();
    let server =
        Process::start(&mut serve_on_mount(&["-t", "tmpfs", "-o", "size=40m", "tmpfs"], dir.path())).await;
    let (client, store) = (&server.client, store(&server, dir.path()));
    let session = begin(client).await;
    assert_cleared(&store).await;
    upload(client, &session, 0).await.expect(200);

    // To the last byte, so that SQLite has no room either.
    let mut filler =
        File::options().create(true).append(true).open(inside(&server, &dir.path().join("filler"))).unwrap();
    while filler.write_all(&[0; 4096]).is_ok() {}
    upload(client, &session, 1).await.refused(503, "disk is full");
    client.post(&format!("{C}/push"), items()).await.refused(503, "disk is full");
    assert_versions(client, &store, &HASHES[..1]).await;

    filler.set_len(0).unwrap();
    for batch in 1..3 {
        upload(client, &session, batch).await.expect(200);
    }
    // Into the room that objects leave for SQLite.
    filler.write_all(&vec![0; 28 << 20]).unwrap();
    client.commit(&session).await.refused(503, "disk is full");
    filler.set_len(0).unwrap();
    client.commit(&session).await.expect(201);
    assert_committed(client, &session, &store).await;
}

#[tokio::test]
#[ignore = "needs root and loop devices"]
async fn what_was_acknowledged_is_on_the_device() {
    let dir = tempfile::tempdir().unwrap();
    let (mount, image) = (dir.path().join("mount"), |number: u32| dir.path().join(format!("image-{number}")));
    fs::create_dir(&mount).unwrap();
    File::create(image(0)).unwrap().set_len(64 << 20).unwrap();
    assert!(Command::new("mkfs.ext4").arg("-q").arg(image(0)).status().unwrap().success());
    // The journal is not written unasked, and a rename does not stand in for a sync.
    let start = async |number| {
        let image = image(number);
        Process::start(&mut serve_on_mount(
            &["-o", "loop,commit=3600,noauto_da_alloc", image.to_str().unwrap()],
            &mount,
        ))
        .await
    };
    // A copy of the device has nothing that was only in the page cache.
    let cut = async |server: Process, number| {
        server.signal("STOP");
        fs::copy(image(number), image(number + 1)).unwrap();
        drop(server);
        start(number + 1).await
    };

    let server = start(0).await;
    let session = stage(&[&server.client]).await;
    let server = cut(server, 0).await;
    server.client.commit(&session).await.expect(201);
    let server = cut(server, 1).await;
    assert_committed(&server.client, &session, &store(&server, &mount)).await;
}
