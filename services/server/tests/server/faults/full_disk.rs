//! A folder that runs out of room.

use std::sync::Arc;

use underlay_catalog::{Catalog, Options};
use underlay_store::{Folder, Store};
use underlay_testkit::{
    audit::count,
    disk::{FragileDisk, Full},
    records::lines,
};

use crate::host::{C, Host, items};

#[tokio::test]
async fn a_full_disk_is_named_and_loses_nothing_acknowledged() {
    for full in [Full::WhenAsked, Full::OnWrite] {
        let (dir, disk) = (tempfile::tempdir().unwrap(), FragileDisk::default());
        let catalog = Catalog::open_sqlite(&dir.path().join("catalog"), Options::default()).await.unwrap();
        let store = Store::new(Folder::on_disk(dir.path().join("repository"), Arc::new(disk.clone())));
        let host = Host::on(catalog, store.clone(), Default::default()).await;
        host.create("data", false).await;
        host.push(C, items(), &lines(0..10, 0)).await.expect(201);
        let session = host.open(C, items()).await;
        host.upload(&session, lines(10..20, 0)).await.expect(200);

        disk.fill(Some(full));
        let refused = host.upload(&session, lines(20..30, 0)).await;
        refused.refused(503, "disk is full");
        assert_eq!(refused.headers["retry-after"], "60");
        host.commit(&session).await.refused(503, "disk is full");
        assert_eq!(host.get(&format!("{C}/versions/latest")).await.expect(200)["recordCount"], 10);

        disk.fill(None);
        assert_eq!(host.commit(&session).await.expect(201)["recordCount"], 20);
        assert_eq!(count(&store, "_underlay/drafts/").await, 1, "only the lock file is left");
        host.verify().await;
    }
}
