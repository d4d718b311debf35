//! Tokens, terminals, pipes and the demonstration.

use std::{fs::File, process::Stdio};

use crate::{
    proxy::{Traffic, interpose},
    publisher::{Publisher, Ran, records},
};

#[test]
fn a_stored_token_is_private_and_goes_to_its_server_only() {
    let mut publisher = Publisher::new();
    let login = |token: &str| {
        publisher.write("token", format!("{token}\n"));
        Ran::of(publisher.anonymous("login @c").stdin(File::open(publisher.path("token")).unwrap()))
    };
    publisher.write("in.ndjson", records(0..1, "x"));
    Ran::of(&mut publisher.anonymous("push @c in.ndjson")).expect(5, &["underlay login"]);
    login("ul_wrong").expect(5, &["not stored"]);
    login(publisher.token()).expect(0, &[]);
    #[cfg(unix)]
    {
        let stored = publisher.path(".config/underlay/tokens.json").metadata().unwrap();
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&stored) & 0o777, 0o600);
    }
    Ran::of(&mut publisher.anonymous("push @c in.ndjson")).expect(0, &[]);

    let server = publisher.origin.clone();
    let elsewhere = interpose(&mut publisher, Traffic::default());
    Ran::of(&mut publisher.anonymous("show @c")).expect(5, &[]);
    assert_eq!(elsewhere.lock().tokens_seen, 0);

    publisher.origin = server;
    Ran::of(&mut publisher.anonymous("logout @c")).expect(0, &[]);
    Ran::of(&mut publisher.anonymous("show @c")).expect(5, &[]);
}

#[test]
fn published_text_cannot_drive_the_terminal() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", r#"{"id":"\u001b[2J\u009b","type":"T\u009b","data":{"\u001b":"\u009b"}}"#);
    for line in [
        "push @c in.ndjson -m \u{1b}]0;x",
        "push @c in.ndjson in.ndjson",
        "log @c",
        "show @c",
        "diff @c",
        "diff @c --json",
    ] {
        let Ran { out, err, .. } = publisher.run(line);
        let said = out + &err;
        assert!(said.contains("\\u") && !said.contains(['\u{1b}', '\u{9b}']), "{line}: {said:?}");
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let publisher = Publisher::new();
    publisher.write("in.ndjson", records(0..10, "x"));
    publisher.json("push @c in.ndjson");
    for line in ["export @c", "log @c", "completions bash"] {
        let (_, closed) = std::io::pipe().unwrap();
        assert_eq!(Ran::of(publisher.command(line).stdout(Stdio::from(closed))).expect(0, &[]).err, "");
    }
}

#[test]
fn an_error_is_one_json_object_too() {
    let publisher = Publisher::new();
    publisher.write("in.jsonl", r#"{"name":"plain"}"#);
    let error: serde_json::Value =
        publisher.run("push @c in.jsonl --json").expect(3, &["--type"]).out.parse().unwrap();
    assert_eq!((&error["exitCode"], &error["problems"][0]["line"]), (&3.into(), &1.into()));
}

#[test]
fn the_demo_divides_its_commit_and_gets_the_serial_root() {
    let demo = Publisher::new().json("demo --records 6000");
    assert!(demo["ranges"].as_array().unwrap().len() > 1, "{demo}");
    assert_eq!(demo["parallelRoot"].as_str().unwrap(), demo["serialRoot"]);
}
