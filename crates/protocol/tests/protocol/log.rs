//! Log verification, and `collection.json`.

use serde_json::{Value, from_value, json};
use underlay_protocol::{
    CollectionId, CollectionInfo, VersionHash, Visibility,
    log::{Entry, LogError, SigningKey},
};

fn key(seed: u8) -> SigningKey {
    SigningKey::from_seed([seed; 32])
}

fn entry(collection: CollectionId, previous: Option<&Entry>) -> Entry {
    let statement = json!({
        "collectionId": collection, "seq": previous.map_or(1, |entry| entry.seq + 1), "prev": previous.map(Entry::hash),
        "versionHash": VersionHash::of(b""), "semver": "v1.0.0", "createdAt": "2026-10-03T12:00:00Z",
    });
    key(1).sign(from_value(statement).expect("a statement"))
}

#[test]
fn an_entry_verifies_only_in_its_place_and_under_its_key() {
    let (id, other, trusted) =
        (CollectionId::generate(), CollectionId::generate(), [key(2).public(), key(1).public()]);
    let first = entry(id, None);
    let second = entry(id, Some(&first));
    assert_eq!(first.verify(id, None, &trusted), Ok(()));
    assert_eq!(second.verify(id, Some(&first.head()), &trusted), Ok(()));
    assert_eq!(first.verify(other, None, &trusted), Err(LogError::OtherCollection(id)));
    assert_eq!(second.verify(id, None, &trusted), Err(LogError::BrokenChain));
    assert_eq!(second.verify(id, Some(&entry(other, None).head()), &trusted), Err(LogError::BrokenChain));
    assert_eq!(first.verify(id, None, &trusted[..1]), Err(LogError::UnknownKey(key(1).public().id())));
}

#[test]
fn a_changed_member_breaks_the_signature() {
    let id = CollectionId::generate();
    let changes = [
        ("message", "x"),
        ("actorId", "x"),
        ("semver", "v1.0.1"),
        ("createdAt", "2026-10-03T12:00:00.000Z"),
        ("sig", "AA"),
    ];
    for (member, value) in changes {
        let mut changed = json!(entry(id, None));
        changed[member] = json!(value);
        let verdict = from_value::<Entry>(changed).unwrap().verify(id, None, &[key(1).public()]);
        assert_eq!(verdict, Err(LogError::BadSignature), "{member}");
    }
}

#[test]
fn collection_json_reads_older_writers_and_drops_false_keys() {
    let mut forged: Value = json!(key(2).public());
    forged["id"] = json!(key(1).public().id());
    let written = json!({
        "id": CollectionId::generate(), "owner": "ada", "slug": "s", "name": "n", "unknown": 1,
        "keys": [forged, key(1).public(), 7],
    });
    let info: CollectionInfo = from_value(written).unwrap();
    assert_eq!((info.owner.handle.as_deref(), info.visibility), (Some("ada"), Visibility::Private));
    assert_eq!(info.keys, [key(1).public()]);
    assert_eq!(from_value::<CollectionInfo>(json!(info)).unwrap(), info);
}
