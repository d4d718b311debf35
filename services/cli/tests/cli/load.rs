//! `underlay load`.

use serde_json::Value;

use crate::{
    proxy::{Traffic, interpose},
    publisher::Publisher,
};

#[test]
fn every_kind_of_load_is_counted_checked_and_charted() {
    let operator = Publisher::new();
    let options = "--pushes 2 --records 1500 --record-bytes 300 --days 2 --update-every 100 --small-commits 1 --readers 1";
    let report =
        operator.json(&format!("load {} {options} --batch-lines 400 --html load.html", operator.origin));
    assert_eq!((&report["recordsPublished"], &report["errors"]), (&3060.into(), &0.into()), "{report}");
    let counts =
        ["push", "update", "upload", "commit"].map(|name| report["latencyMs"][name]["count"].clone());
    assert_eq!(counts, [2, 4, 12, 6]);
    assert!(["smallCommit", "read"].iter().all(|name| report["latencyMs"][name]["p99"].as_f64() > Some(0.0)));
    let uploaded =
        report["timeline"].as_array().unwrap().iter().map(|step| step["recordsUploaded"].as_u64().unwrap());
    assert_eq!(uploaded.sum::<u64>(), 3060);

    let pushed = &report["collections"][1];
    assert_eq!((&pushed["versions"], &pushed["isRight"]), (&3.into(), &true.into()));
    let held = operator.run(&format!("show {} --json", pushed["url"].as_str().unwrap())).expect(0, &[]).out;
    assert!(held.contains(pushed["hash"].as_str().unwrap()), "{held}");
    let page = std::fs::read_to_string(operator.path("load.html")).unwrap();
    assert_eq!(page.matches("<svg").count(), 9);
    assert!(
        page.contains("Every hash is right")
            && !["<script", "src=", "href=", "NaN"].iter().any(|bad| page.contains(bad))
    );
}

#[test]
fn a_plain_server_gets_the_same_records_in_either_order_within_its_limits() {
    let mut operator = Publisher::new();
    let traffic = interpose(&mut operator, Traffic { plain: true, busy: 2, ..Traffic::default() });
    let load = |ids| {
        operator
            .json(&format!("load {} --pushes 1 --records 45 --seed 1 --ids {ids} --delete", operator.origin))
    };
    let (scattered, sorted) = (load("scattered"), load("sorted"));
    assert_eq!(scattered["collections"][0]["hash"], sorted["collections"][0]["hash"]);
    assert_eq!(
        (&scattered["refusals"], &scattered["causes"]["429"], &sorted["refusals"]),
        (&2.into(), &2.into(), &0.into())
    );
    assert_eq!(traffic.lock().uploads.len(), 10);
    operator.run(&format!("show {}", sorted["collections"][0]["url"].as_str().unwrap())).expect(5, &[]);
}

#[test]
fn a_wrong_hash_and_a_failed_push_are_reported_and_exit_non_zero() {
    let mut operator = Publisher::new();
    let traffic = interpose(&mut operator, Traffic { loses_a_line: true, ..Traffic::default() });
    let line = format!("load {} --pushes 1 --records 20 --retries 0 --html load.html", operator.origin);
    let wrong = operator.run(&line).expect(8, &["1 answer had the wrong hash"]).out;
    assert!(wrong.contains("version 1: got ulv2:") && !wrong.contains("is right"), "{wrong}");

    *traffic.lock() = Traffic { refusal: Some("<img src=x>"), ..Traffic::default() };
    let failed = operator.run(&format!("{line} --json")).expect(1, &["1 operation failed"]).out;
    let report: Value = serde_json::from_str(&failed).unwrap();
    assert_eq!((&report["failed"], &report["causes"]["422"]), (&1.into(), &1.into()));
    let page = std::fs::read_to_string(operator.path("load.html")).unwrap();
    assert!(page.contains("&lt;img src=x&gt;") && page.matches("<!doctype").count() == 1);
    let sessions = operator.json(&format!("admin session list {} --state open", operator.origin));
    assert_eq!(sessions["sessions"].as_array().unwrap().len(), 0);
}

#[test]
fn what_cannot_work_is_refused_before_any_load() {
    let operator = Publisher::new();
    let line = format!("load {}", operator.origin);
    crate::publisher::Ran::of(&mut operator.anonymous(&line)).expect(5, &["no token"]);
    operator.run(&format!("{line} --html missing/load.html")).expect(1, &["cannot write missing/load.html"]);
    operator.run(&format!("{line} --record-bytes 10")).expect(2, &["--record-bytes"]);
    assert!(!operator.run(&format!("ls {}", operator.origin)).expect(0, &[]).out.contains("load-"));
}
