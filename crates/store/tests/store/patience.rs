//! Timeouts and retries.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use underlay_store::{ErrorKind, Memory, Patience, Resilient, Store};
use underlay_testkit::{
    faults::{Fault, Faults},
    gate::Gate,
    services::Services,
    wait::until,
};

const PATIENCE: Patience =
    Patience { timeout: Duration::from_millis(20), tries: 3, backoff: Duration::from_millis(1) };

/// A store whose first `times` calls of `step` meet `fault`, and the number of such calls.
fn failing(step: &'static str, fault: Fault, times: usize) -> (Store, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let seen = calls.clone();
    let faults = Faults::new(move |at| (at == step && seen.fetch_add(1, Relaxed) < times).then_some(fault));
    (
        Store::new(Resilient { backend: faults.store(Store::new(Memory::default())), patience: PATIENCE }),
        calls,
    )
}

#[tokio::test]
async fn errors_and_hangs_are_tried_again_up_to_the_limit() {
    for (fault, cause) in [(Fault::Error, "injected"), (Fault::Hang, "no answer in 20ms")] {
        for step in ["put key", "reply to put key", "read key"] {
            let round_trip = async |store: Store| {
                store.put("key", "value".into()).await?;
                store.get("key", 10).await
            };
            assert_eq!(round_trip(failing(step, fault, 2).0).await.unwrap(), "value");
            let (store, calls) = failing(step, fault, 3);
            let error = round_trip(store).await.unwrap_err();
            assert_eq!((error.kind, &*error.cause, calls.load(Relaxed)), (ErrorKind::Unavailable, cause, 3));
        }
    }
}

#[tokio::test]
async fn a_missing_object_is_not_asked_for_again() {
    let (store, calls) = failing("read key", Fault::Error, 0);
    assert_eq!((store.get("key", 10).await.unwrap_err().kind, calls.load(Relaxed)), (ErrorKind::Missing, 1));
}

#[tokio::test]
async fn a_replace_whose_reply_is_lost_has_landed_and_reports_no_write() {
    let (store, _) = failing("reply to replace key", Fault::Error, 1);
    assert!(!store.replace("key", "value".into(), None).await.unwrap());
    assert_eq!(store.get("key", 10).await.unwrap(), "value");
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn s3_repeats_the_requests_of_a_stream_and_a_listing_that_hang() {
    let services = Services::shared();
    let gate = Gate::before(services.minio()).await;
    let patience = Patience { timeout: Duration::from_secs(1), tries: 60, ..PATIENCE };
    let store = services.store_at(gate.addr(), &services.store_url(), patience).await;
    let release_on_repeat = async || {
        until("the request is repeated", async || gate.held() > 1).await;
        gate.release().await;
    };
    gate.hold("POST", "?uploads");
    let pieces = stream::iter([Ok(vec![1; 8 << 20].into())]).boxed();
    tokio::join!(store.put_stream("area/long", pieces), release_on_repeat()).0.unwrap();
    gate.hold("GET", "list-type");
    let (listed, ()) = tokio::join!(store.list("area/").try_collect::<Vec<_>>(), release_on_repeat());
    assert_eq!(Vec::from_iter(listed.unwrap().iter().map(|object| object.size)), [8 << 20]);
}
