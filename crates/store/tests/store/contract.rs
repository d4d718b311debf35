//! What `Backend` promises, on every backend.

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use underlay_store::{Error, ErrorKind, Folder, Memory, Store, join};
use underlay_testkit::services::Services;

macro_rules! on_every_store {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::*;

            #[tokio::test]
            async fn memory() {
                $case(Store::new(Memory::default())).await;
            }

            #[tokio::test]
            async fn folder() {
                let dir = tempfile::tempdir().unwrap();
                $case(Store::new(Folder::new(dir.path().join("store")))).await;
            }

            #[tokio::test]
            #[ignore = "needs MinIO"]
            async fn s3() {
                $case(Services::shared().store().await).await;
            }
        }
    )*};
}

on_every_store!(
    the_last_write_is_read,
    a_range_is_cut_to_the_object,
    a_long_stream_is_stored_whole,
    a_stream_that_fails_writes_nothing,
    replace_needs_the_current_tag,
    racing_replaces_have_one_winner,
    a_reader_never_sees_half_a_write,
    calls_that_are_set_aside_hold_up_no_others,
    keys_are_removed_by_name,
    a_prefix_is_listed_and_removed_alone,
);

async fn get(store: &Store, key: &str) -> Bytes {
    store.get(key, usize::MAX).await.unwrap()
}

/// Its period divides no part or piece, so one that is misplaced shows.
fn pattern(len: usize) -> Bytes {
    Bytes::from(Vec::from_iter(0..251u8).repeat(len / 251 + 1)).slice(..len)
}

/// A buffered stream does this to its fetches while its consumer makes a call of its own.
async fn calls_that_are_set_aside_hold_up_no_others(store: Store) {
    store.put("a/read", "old".into()).await.unwrap();
    let keys = Vec::from_iter((0..40).map(|number| format!("a/{number}")));
    let reads = keys.iter().map(|_| get(&store, "a/read"));
    let writes = keys.iter().map(|key| store.put(key, "new".into()));
    let mut aside = std::pin::pin!(futures::future::join(join_all(reads), join_all(writes)));
    let ended = futures::poll!(&mut aside).is_ready();
    let other = async {
        store.put("a/other", "other".into()).await.unwrap();
        get(&store, "a/other").await
    };
    // The deadline only keeps a broken store from hanging the test.
    assert_eq!(tokio::time::timeout(std::time::Duration::from_secs(60), other).await.unwrap(), "other");
    assert!(ended || aside.await.1.iter().all(Result::is_ok));
}

async fn the_last_write_is_read(store: Store) {
    assert_eq!(store.get("a/b", 10).await.unwrap_err().kind, ErrorKind::Missing);
    for content in ["first", "", "third"] {
        store.put("a/b", content.into()).await.unwrap();
        assert_eq!(get(&store, "a/b").await, content);
    }
    assert_eq!(store.get("a/b", 4).await.unwrap_err().kind, ErrorKind::Damaged);
}

async fn a_range_is_cut_to_the_object(store: Store) {
    let read =
        async |key, range: Range<u64>| store.read(key, Some(range)).await?.try_collect().await.map(join);
    store.put("digits", "0123456789".into()).await.unwrap();
    store.put("empty", "".into()).await.unwrap();
    for (range, wanted) in
        [(2..5, "234"), (7..99, "789"), (7..u64::MAX, "789"), (4..4, ""), (10..12, ""), (50..60, "")]
    {
        assert_eq!(read("digits", range.clone()).await.unwrap(), wanted, "{range:?}");
    }
    assert_eq!(read("empty", 0..5).await.unwrap(), "");
    assert_eq!(read("absent", 0..0).await.unwrap_err().kind, ErrorKind::Missing);
    assert_eq!(store.get_range("digits", 7..11).await.unwrap_err().kind, ErrorKind::Damaged);
}

async fn a_long_stream_is_stored_whole(store: Store) {
    // Nothing, exactly one part of an S3 upload, and more.
    for len in [0, 8 << 20, (9 << 20) + 1] {
        let whole = pattern(len);
        let pieces = whole.chunks(700_001).map(|piece| Ok(whole.slice_ref(piece)));
        store.put_stream("long", stream::iter(Vec::from_iter(pieces)).boxed()).await.unwrap();
        assert!(get(&store, "long").await == whole, "{len} bytes");
    }
}

async fn a_stream_that_fails_writes_nothing(store: Store) {
    store.put("kept", "old".into()).await.unwrap();
    for (key, len) in [("new", 10), ("kept", 9 << 20)] {
        let pieces = [Ok(pattern(len)), Err(Error::damaged(key, "cut off"))];
        assert_eq!(store.put_stream(key, stream::iter(pieces).boxed()).await.unwrap_err().cause, "cut off");
    }
    assert_eq!(keys(&store, "").await, ["kept"]);
    assert_eq!(get(&store, "kept").await, "old");
}

async fn replace_needs_the_current_tag(store: Store) {
    assert_eq!(store.get_tagged("head").await.unwrap(), None);
    assert!(store.replace("head", "1".into(), None).await.unwrap());
    assert!(!store.replace("head", "2".into(), None).await.unwrap());
    let (content, tag) = store.get_tagged("head").await.unwrap().unwrap();
    assert_eq!(content, "1");
    assert!(store.replace("head", "3".into(), Some(&tag)).await.unwrap());
    assert!(!store.replace("head", "4".into(), Some(&tag)).await.unwrap());
    assert_eq!(get(&store, "head").await, "3");
}

async fn racing_replaces_have_one_winner(store: Store) {
    for round in 0..3 {
        let tag = store.get_tagged("head").await.unwrap().map(|(_, tag)| tag);
        let content = |writer| format!("{round} by {writer}");
        let outcomes =
            join_all((0..8).map(|writer| store.replace("head", content(writer).into(), tag.as_ref()))).await;
        let winners: Vec<_> =
            (0..8).filter(|&writer| outcomes[writer].clone().unwrap()).map(content).collect();
        assert_eq!(winners, [get(&store, "head").await]);
    }
}

async fn a_reader_never_sees_half_a_write(store: Store) {
    let (old, new) = (pattern(5 << 20), Bytes::from(vec![7; 5 << 20]));
    store.put("object", old.clone()).await.unwrap();
    let mut reading = store.read("object", None).await.unwrap();
    let mut pieces = vec![reading.try_next().await.unwrap().unwrap()];
    // A store may make the write wait for the read.
    let (written, rest) = tokio::join!(store.put("object", new.clone()), reading.try_collect::<Vec<_>>());
    written.unwrap();
    pieces.extend(rest.unwrap());
    assert!(join(pieces) == old && get(&store, "object").await == new);
}

async fn keys(store: &Store, prefix: &str) -> Vec<String> {
    let mut keys: Vec<_> = store.list(prefix).map_ok(|listed| listed.key).try_collect().await.unwrap();
    keys.sort();
    keys
}

async fn a_prefix_is_listed_and_removed_alone(store: Store) {
    // More than a page.
    let inside: Vec<_> = (0..1010).map(|number| format!("area/{}/{number:04}", number / 500)).collect();
    let puts =
        inside.iter().map(String::as_str).chain(["area2/kept"]).map(|key| store.put(key, "abc".into()));
    stream::iter(puts).buffer_unordered(32).try_collect::<()>().await.unwrap();
    assert_eq!(keys(&store, "area/").await, inside);
    assert_eq!(store.list("area2/").try_next().await.unwrap().unwrap().size, 3);
    for _ in 0..2 {
        store.delete_under("area/").await.unwrap();
        assert_eq!(keys(&store, "").await, ["area2/kept"]);
    }
    store.put(&inside[0], "again".into()).await.unwrap();
    assert_eq!(keys(&store, "area/").await, inside[..1]);
}

async fn keys_are_removed_by_name(store: Store) {
    for key in ["area/a", "area/ab", "area/b"] {
        store.put(key, "abc".into()).await.unwrap();
    }
    let area = store.under("area/");
    area.delete(&["a".into(), "b".into(), "absent".into()]).await.unwrap();
    area.delete(&[]).await.unwrap();
    assert_eq!([store.has("area/a").await.unwrap(), store.has("area/ab").await.unwrap()], [false, true]);
    let listed: Vec<_> = area.list("").try_collect().await.unwrap();
    assert_eq!((listed.len(), &*listed[0].key), (1, "ab"));
    assert!(listed[0].modified > std::time::SystemTime::now() - std::time::Duration::from_secs(3600));
}
