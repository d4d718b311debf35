//! What each release stored opens in this one.
//!
//! Each archive in `tests/releases` has a data folder, signed with the seed of zeros, and a clone with one commit
//! that is not pushed. They are never made again.

use std::fs::{self, File};

use underlay_protocol::FileHash;

use super::{
    drills::Desk,
    process::{Process, serve},
};

#[tokio::test]
async fn a_data_folder_and_a_clone_open_whole() {
    let archives =
        Vec::from_iter(fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/releases")).unwrap());
    assert!(!archives.is_empty());
    for archive in archives {
        let (desk, packed) = (Desk::new(), File::open(archive.unwrap().path()).unwrap());
        tar::Archive::new(flate2::read::GzDecoder::new(packed)).unpack(desk.0.path()).unwrap();
        let server =
            &Process::start(serve(&desk.0.path().join("data")).env("UNDERLAY_SIGNING_KEY", "A".repeat(43)))
                .await;
        assert_eq!(desk.json(server, "get @/lab/towns T 1 --at 1.0.0").await["data"]["note"], "first");
        assert_eq!(desk.json(server, "get @/lab/fork T secret").await["private"], true);
        let photo =
            server.client.get(&format!("/api/collections/lab/towns/files/{}", FileHash::of(b"photo"))).await;
        assert_eq!(photo.bytes, "photo");

        desk.json(server, "pull clone --from @/lab/towns").await;
        assert_eq!(desk.json(server, "push clone").await["semver"], "v1.2.0");
        assert_eq!(desk.json(server, "get @/lab/towns T 2").await["data"]["note"], "local");
        assert_eq!(desk.json(server, "admin gc @ --grace 0s").await["removed"]["objects"], 0);
        for folder in ["data", "clone"] {
            desk.json(server, &format!("verify {folder} --all-sets")).await;
        }
    }
}
