//! What only the folder store has to get right.

use std::sync::Arc;

use underlay_store::{Backend, ErrorKind, Folder};
use underlay_testkit::disk::{FragileDisk, Names, Omit};

#[tokio::test]
async fn a_key_cannot_leave_the_folder() {
    let dir = tempfile::tempdir().unwrap();
    let folder = Folder::new(dir.path().join("store"));
    let absolute = dir.path().join("outside").display().to_string();
    for key in ["../outside", "a/../../outside", "a//b", "a\\b", &absolute] {
        assert_eq!(folder.put(key, "x".into()).await.unwrap_err().kind, ErrorKind::Damaged, "{key}");
    }
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn what_a_dead_writer_left_unsynced_is_durable_once_it_is_read_for_replacing() {
    let (dir, disk) = (tempfile::tempdir().unwrap(), FragileDisk::default());
    let folder = Folder::on_disk(dir.path(), Arc::new(disk.clone()));
    folder.put("c/head", "1".into()).await.unwrap();
    disk.omit(Some(Omit::FolderSync));
    folder.put("c/head", "2".into()).await.unwrap();
    disk.omit(None);
    assert_eq!(folder.get_tagged("c/head").await.unwrap().unwrap().0, "2");
    assert_eq!(disk.survivors(dir.path(), Names::Lost)["c/head"], "2");
}

#[tokio::test]
async fn a_folder_that_another_process_removed_is_made_again() {
    let dir = tempfile::tempdir().unwrap();
    let (one, other) = (Folder::new(dir.path()), Folder::new(dir.path()));
    one.put("a/b/first", "1".into()).await.unwrap();
    other.delete_under("a/").await.unwrap();
    other.remove_drafts().await.unwrap();
    one.put("a/b/second", "2".into()).await.unwrap();
    assert_eq!(other.get_tagged("a/b/second").await.unwrap().unwrap().0, "2");
}
