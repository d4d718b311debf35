//! Pushes that are cut off, and servers that are busy or plain.

use crate::{
    proxy::{Traffic, interpose},
    publisher::{Publisher, records},
};

const PUSH: &str = "push @c in.ndjson --batch-bytes 480 --concurrency 1 --retries 0 --compress always";

#[test]
fn a_cut_off_push_carries_on_in_its_session() {
    for plain in [false, true] {
        let mut publisher = Publisher::new();
        let traffic =
            interpose(&mut publisher, Traffic { plain, uploads_allowed: Some(7), ..Traffic::default() });
        publisher.write("in.ndjson", records(100..200, "four"));
        publisher.run(PUSH).expect(7, &["503", "carries on"]);

        traffic.lock().uploads_allowed = None;
        let pushed = publisher.json(PUSH);
        assert_eq!((&pushed["recordCount"], &pushed["sent"]["lines"]), (&100.into(), &30.into()));
        let traffic = traffic.lock();
        assert_eq!((traffic.sessions, traffic.uploads.len()), (1, 10));
        for header in ["idempotency-key", "content-encoding"] {
            assert!(traffic.uploads.iter().all(|headers| headers.contains_key(header) != plain), "{header}");
        }
    }
}

#[test]
fn changed_input_gets_a_new_session() {
    let mut publisher = Publisher::new();
    let traffic = interpose(&mut publisher, Traffic { uploads_allowed: Some(3), ..Traffic::default() });
    publisher.write("in.ndjson", records(100..200, "four"));
    publisher.run(PUSH).expect(7, &[]);

    traffic.lock().uploads_allowed = None;
    publisher.write("in.ndjson", records(150..200, "four"));
    assert_eq!(publisher.json(PUSH)["recordCount"], 50);
    assert_eq!(traffic.lock().sessions, 2);
}

#[test]
fn a_busy_server_is_waited_for_and_its_limits_kept() {
    let mut publisher = Publisher::new();
    let traffic = interpose(&mut publisher, Traffic { plain: true, busy: 2, ..Traffic::default() });
    publisher.write("in.ndjson", records(0..35, "x"));
    publisher.run("push @c in.ndjson").expect(0, &["429", "trying again"]);
    assert_eq!(traffic.lock().uploads.len(), 4);
}
