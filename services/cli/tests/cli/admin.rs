//! `underlay admin`.

use crate::publisher::{Publisher, Ran, records};

#[test]
fn an_operator_sets_up_an_owner_who_publishes_and_is_cut_off() {
    let operator = Publisher::new();
    let (origin, out) = (&operator.origin, |line: &str| operator.run(line).expect(0, &[]).out);
    out("admin owner create @ --name Laboratory");
    assert!(out(&format!("admin owner list {origin}")).ends_with("Laboratory\n"));
    assert_eq!(operator.json("admin collection create @data --description Birds")["visibility"], "private");
    let token = out("admin token create @data --role write --name nightly --expires 30d");
    let with_token = |line: &str| Ran::of(operator.anonymous(line).env("UNDERLAY_TOKEN", token.trim()));

    operator.write("in.ndjson", records(0..3, "first"));
    operator.write("schemas.json", r#"{"T":{}}"#);
    with_token("push @data in.ndjson --schemas schemas.json").expect(0, &[]);
    with_token("admin collection set @data --public").expect(5, &["admin token"]);
    let changed = operator.json("admin collection set @data --public --slug birds --description=");
    assert!(changed["visibility"] == "public" && changed["description"].is_null());
    assert!(out("admin collection show @birds").contains("v1.0.0"));

    let sessions = with_token("admin session list @birds").expect(0, &[]).out;
    assert!(sessions.contains("lab/birds   committed  3") && sessions.ends_with("v1.0.0\n"), "{sessions}");
    with_token(&format!("admin session list {origin}")).expect(5, &["Only the operator"]);
    assert_eq!(out(&format!("ready {origin}")), "Ready\n");

    let withheld = operator.json("admin takedown record @birds T 1 --reason order");
    with_token("get @birds T 1").expect(1, &["withheld"]);
    out(&format!("admin takedown file {origin} sha256:{}", "0".repeat(64)));
    out(&format!("admin takedown lift {origin} {}", withheld["takedowns"][0]["hash"].as_str().unwrap()));
    assert_eq!(out(&format!("admin takedown list {origin}")).lines().count(), 1);
    with_token("get @birds T 1").expect(0, &[]);

    let listed = out("admin token list @");
    assert!(listed.contains("write  lab/birds  until") && !listed.contains(token.trim()), "{listed}");
    out(&format!("admin token revoke @ {}", listed.split_once(' ').unwrap().0));
    with_token("get @birds T 1").expect(5, &["revoked"]);
    operator.run("admin collection delete @birds").expect(2, &["--yes"]);
    out("admin collection delete @birds --yes");
    operator.run("admin collection show @birds").expect(5, &[]);
}
