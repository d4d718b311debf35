//! A power cut at every step of a push into a folder. SQLite syncs each transaction, so the catalog keeps
//! everything up to the cut, and the folder keeps only what was synced.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use underlay_engine::Settings;
use underlay_protocol::tree::Shape;
use underlay_repository::Repository;
use underlay_store::{Folder, Memory, Store};
use underlay_testkit::{
    disk::{FragileDisk, Names, Omit},
    faults::Faults,
    records::lines,
};

use super::{
    process::{Database, Process, Setup},
    scenario::{check, create, push},
};

/// Cuts the power at this step or, if the push has fewer, just after its 201. Returns the hash and the steps.
async fn cut(step: usize, names: Names, omit: Option<Omit>) -> Result<(String, usize), String> {
    let (dir, disk, faults) = (tempfile::tempdir().unwrap(), FragileDisk::default(), Faults::new(|_| None));
    let root = dir.path().join("repository");
    let crashing = faults.clone();
    disk.cut_at(step, move || crashing.crash());
    disk.omit(omit);
    let mut folder = Some(Store::new(Folder::on_disk(&root, Arc::new(disk.clone()))));
    let (left, cut_disk) = (Arc::new(Mutex::new(None)), disk.clone());
    let survivors = move || {
        left.lock().get_or_insert_with(|| Store::new(Memory::from(cut_disk.survivors(&root, names)))).clone()
    };
    let setup = Setup {
        database: Database::Sqlite(dir.path().join("catalog")),
        settings: Settings::default(),
        shape: Shape::V2,
        timeout: Duration::from_secs(60),
        store_tries: 1,
    };
    let after_cut = survivors.clone();
    let process = Process::start(setup, faults, move || folder.take().unwrap_or_else(&after_cut));
    create(&process.client).await;
    let hash = push(&process.client, &[("records", lines(0..20, 0)), ("records", lines(10..30, 1))]).await?;
    check(&process.client, &Repository::new(survivors()), std::slice::from_ref(&hash)).await?;
    Ok((hash, disk.steps()))
}

#[tokio::test]
async fn a_cut_at_any_step_ends_in_the_same_version_once() {
    let (wanted, steps) = cut(usize::MAX, Names::Lost, None).await.unwrap();
    assert!(steps > 30, "{steps}");
    let cuts = (0..=steps).flat_map(|step| [(step, Names::Lost), (step, Names::Kept)]);
    let check = async |(step, names)| {
        assert_eq!(
            cut(step, names, None).await.map(|(hash, _)| hash).as_ref(),
            Ok(&wanted),
            "step {step}, {names:?}"
        );
    };
    stream::iter(cuts).for_each_concurrent(4, check).await;
}

#[tokio::test]
async fn leaving_out_either_kind_of_sync_is_noticed() {
    for omit in [Omit::FileSync, Omit::FolderSync] {
        assert!(cut(usize::MAX, Names::Lost, Some(omit)).await.is_err(), "{omit:?}");
    }
}
