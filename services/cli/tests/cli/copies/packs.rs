//! Each rule of section 7, and of section 6 for what a pack carries, broken alone.

use serde_json::{Value, json};
use underlay_clone::PullOptions;
use underlay_protocol::json::to_canonical;
use underlay_repository::gzip::deflate;

use super::{
    forge::{Forge, closing, empty, hash, record, tree},
    host::{Cloner, Host, Mangle},
};

/// Three leaves in two levels of nodes, a record out of line, a body of two members, and a private set.
fn sound() -> Forge {
    let mut forge = Forge::default();
    let (first, second) =
        (forge.leaf(&[&closing("a", 1)]), forge.leaf(&[&closing("b", 0), &closing("c", 2)]));
    let (outside, inside) = (record("T", "d", json!(1e20)), record("T", "e", json!("é")));
    let third = forge.bare_leaf(vec![
        json!(["d", hash(&outside), outside.len()]),
        json!(["e", hash(&inside), inside.len()]),
    ]);
    forge.put(format!("records/{}.json.gz", hash(&outside)), deflate(outside.as_bytes()));
    let body = format!("{{\"$ref\":\"{}\"}}\n{inside}\n", hash(&outside)).into_bytes();
    forge.put(
        format!("bodies/{}.ndjson.gz", third[1].as_str().unwrap()),
        [deflate(&body[..9]), deflate(&body[9..])].concat(),
    );
    let halves = [forge.node(1, &[first, second]), forge.node(1, &[third])];
    let (top, hidden) = (forge.node(2, &halves), forge.leaf(&["secret"]));
    let (public, private) = (forge.set(tree(&top)), forge.set(tree(&hidden)));
    let commitment = forge.private(private, Some("salt"));
    forge.root(public, commitment);
    forge
}

#[tokio::test]
async fn the_forged_pack_that_breaks_no_rule_is_taken_in_any_allowed_order() {
    let mut reordered = sound();
    let rank = |key: &str| {
        ["nodes", "records", "bodies", "private", "schemas", "roots"]
            .iter()
            .position(|kind| key.starts_with(kind))
    };
    reordered.objects.sort_by_key(|(key, _)| rank(key));
    for version in [sound(), reordered] {
        let (host, cloner) = (Host::new([version.clone()]), Cloner::new().await);
        assert_eq!(cloner.pull(&host).await.unwrap().versions, 1);
        let held = super::objects(cloner.folder.path());
        assert!(version.objects.iter().all(|(key, bytes)| held[key] == *bytes));
        assert_eq!(host.verify().await.head.unwrap().records, 6);
    }
}

/// Each line is a test: its name, the words of the refusal, and how the pack is made.
macro_rules! refused {
    ($start:expr, $also_verify:expr; $($name:ident, $words:expr, $forge:expr;)*) => {$(
        #[tokio::test]
        async fn $name() {
            let (mut version, forge): (Forge, fn(&mut Forge)) = ($start, $forge);
            forge(&mut version);
            let host = Host::new([version]);
            Cloner::new().await.refuses(&host, $words).await;
            if $also_verify {
                let problem = host.verify().await.problem.unwrap();
                assert!(problem.contains($words), "{problem}");
            }
        }
    )*};
}

fn replace(forge: &mut Forge, prefix: &str, bytes: Vec<u8>) {
    let at = forge.find(prefix);
    let key = forge.objects[at].0.clone();
    forge.objects.iter_mut().filter(|object| object.0 == key).for_each(|object| object.1.clone_from(&bytes));
}

fn remove(forge: &mut Forge, prefix: &str) {
    let key = forge.objects[forge.find(prefix)].0.clone();
    forge.objects.retain(|object| object.0 != key);
}

fn move_to(forge: &mut Forge, prefix: &str, place: usize) {
    let object = forge.objects.remove(forge.find(prefix));
    forge.objects.insert(place.min(forge.objects.len()), object);
}

fn add_first(forge: &mut Forge, key: &str) {
    forge.objects.insert(0, (key.into(), b"x".into()));
}

// What is wrong with an object is wrong in a repository too.
refused! { sound(), true;
    a_node_that_does_not_match_its_key, "does not match its hash", |f| replace(f, "nodes/", deflate(b"{}"));
    a_node_that_is_not_gzip, "nodes/", |f| replace(f, "nodes/", b"{}".into());
    a_node_that_is_a_gzip_bomb, "inflates to more", |f| replace(f, "nodes/", deflate(&[0; 1 << 20]).repeat(65));
    a_record_that_does_not_match_its_key, "does not match its hash", |f| replace(f, "records/", deflate(b"{}"));
    a_record_that_is_a_gzip_bomb, "inflates to more", |f| replace(f, "records/", deflate(&[0; 1 << 20]).repeat(9));
    a_schema_that_does_not_match_its_key, "does not match its hash", |f| replace(f, "schemas/", b"[]".into());
    a_private_set_that_does_not_match_its_key, "does not match its hash", |f| replace(f, "private/", b"{}".into());
    a_root_that_does_not_match_its_key, "does not match its hash", |f| replace(f, "roots/", b"{}".into());
    a_body_that_is_not_gzip, "bodies/", |f| replace(f, "bodies/", b"plain\n".into());
    a_body_that_is_a_gzip_bomb, "does not match its entry", |f| replace(f, "bodies/", deflate(&[b' '; 1 << 20]).repeat(99));
    a_leaf_with_no_body, ".ndjson.gz: the object is missing", |f| remove(f, "bodies/");
    a_pointer_with_no_record, ".json.gz: the object is missing", |f| remove(f, "records/");
    a_type_with_no_schema, ".json: the object is missing", |f| remove(f, "schemas/");
}

refused! { sound(), false;
    a_node_that_is_left_out, "the object is missing", |f| drop(f.objects.remove(f.find("private/") - 3));
    a_body_before_its_leaf, "comes before its leaf", |f| move_to(f, "bodies/", 0);
    a_record_after_its_body, ".json.gz: the object is missing", |f| move_to(f, "records/", f.objects.len() - 2);
    a_root_that_is_not_last, "the root is not its last", |f| move_to(f, "schemas/", usize::MAX);
    a_pack_with_no_root, "it has no root", |f| remove(f, "roots/");
    a_pack_without_the_private_set_that_was_asked_for, "lacks the private set", |f| remove(f, "private/");
    a_file_in_a_pack, "which no pack may", |f| add_first(f, &format!("files/{}", hash("x")));
    a_head_in_a_pack, "which no pack may", |f| add_first(f, &format!("collections/{}/head.json", super::forge::ID));
    a_key_that_leaves_the_folder, "which no pack may", |f| add_first(f, &format!("../nodes/{}", hash("x")));
    another_root_than_the_logs, "not the root that the log names", |f| f.version = Forge::plain("other").version;
    a_private_set_that_the_root_does_not_commit_to, "does not commit to it", |f| {
        let (root, set) = (f.objects.pop().unwrap(), f.set(empty()));
        f.private(set, Some("pepper"));
        f.objects.push(root);
    };
}

fn of_lines(forge: &mut Forge, lines: &[(&str, String)]) {
    let leaf = forge.lines(lines);
    forge.root_of(&leaf);
}

/// One entry for the record `a`, with this body.
fn of_body(forge: &mut Forge, size_error: usize, body: impl Fn(&str) -> String) {
    let line = record("T", "a", json!(1));
    let leaf = forge.bare_leaf(vec![json!(["a", hash(&line), line.len() + size_error])]);
    forge.body(&leaf, &body(&line));
    forge.root_of(&leaf);
}

/// A node over two leaves, after a change to what it states about the first.
fn of_rows(forge: &mut Forge, level: u8, change: fn(&mut Value)) {
    let mut rows = [forge.leaf(&[&closing("a", 1)]), forge.leaf(&["z"])];
    change(&mut rows[0]);
    let top = forge.node(level, &rows);
    forge.root_of(&top);
}

/// A sound root after a change to it.
fn of_root(forge: &mut Forge, change: fn(&mut Value)) {
    let leaf = forge.leaf(&["a"]);
    let mut root =
        json!({"underlay": 2, "metadata": null, "public": forge.set(tree(&leaf)), "private": null});
    change(&mut root);
    forge.root_text(&to_canonical(&root));
}

fn of_private(forge: &mut Forge, types: bool, salt: Option<&str>, spacing: &str) {
    let public = forge.set(empty());
    let listed = if types { json!({"P": forge.listed(r#"{"private":true}"#, empty())}) } else { json!({}) };
    forge.private(json!({"types": listed, "files": empty()}), salt);
    let text = String::from_utf8(forge.objects.pop().unwrap().1).unwrap() + spacing;
    forge.put(format!("private/{}.json", hash(&text)), &*text);
    forge.root(public, hash(text).into());
}

refused! { Forge::default(), true;
    a_leaf_that_is_not_canonical, "not canonical", |f| {
        let node = f.node_text(&format!(r#"{{"e":[["a", "{}",1]],"t":"leaf"}}"#, hash("x")));
        f.root_of(&json!(["a", node, 1, 1]));
    };
    an_interior_node_that_is_not_canonical, "not canonical", |f| {
        let rows = [f.leaf(&[&closing("a", 1)]), f.leaf(&["z"])];
        let mut top = f.node(1, &rows);
        top[1] = f.node_text(&format!(r#"{{"l":1,"e":{},"t":"node"}}"#, json!(rows))).into();
        f.root_of(&top);
    };
    a_schema_that_is_not_canonical, "not a canonical JSON object", |f| {
        let listed = f.listed("{ }", empty());
        f.root(json!({"types": {"T": listed}, "files": empty()}), Value::Null);
    };
    a_private_set_that_is_not_canonical, "not canonical", |f| of_private(f, true, Some("salt"), "\n");
    a_root_that_is_not_canonical, "not canonical", |f| {
        of_root(f, |_| ());
        let (_, text) = f.objects.pop().unwrap();
        f.root_text(&(String::from_utf8(text).unwrap() + " "));
    };

    keys_that_decrease_in_a_leaf, "do not increase", |f| of_lines(f, &["b", "a"].map(|id| (id, record("T", id, json!(1)))));
    a_key_that_is_repeated, "do not increase", |f| of_lines(f, &["a", "a"].map(|id| (id, record("T", id, json!(1)))));
    keys_that_decrease_between_leaves, "do not follow those before", |f| {
        let rows = [f.leaf(&[&closing("b", 1)]), f.leaf(&["a", "z"])];
        let top = f.node(1, &rows);
        f.root_of(&top);
    };
    a_key_that_is_too_long, "keys are invalid", |f| {
        let leaf = f.leaf(&[&"x".repeat(1025)]);
        f.root_of(&leaf);
    };
    a_file_key_that_is_no_hash, "not a file hash", |f| {
        let leaf = f.bare_leaf(vec![json!(["../x", 1])]);
        f.root(json!({"types": {}, "files": tree(&leaf)}), Value::Null);
    };
    a_child_that_is_two_levels_down, "not what its parent states", |f| of_rows(f, 2, |_| ());
    a_child_with_another_last_key, "not what its parent states", |f| of_rows(f, 1, |row| row[0] = closing("b", 1).into());
    a_child_with_another_count, "not what its parent states", |f| of_rows(f, 1, |row| row[2] = 2.into());
    a_child_with_other_bytes, "not what its parent states", |f| of_rows(f, 1, |row| row[3] = 2.into());
    a_child_with_no_entries, "a child is empty", |f| of_rows(f, 1, |row| row[2] = 0.into());

    a_line_with_another_hash, "does not match its entry", |f| of_body(f, 0, |line| line.replace('1', "2") + "\n");
    a_line_with_another_size, "does not match its entry", |f| of_body(f, 1, |line| format!("{line}\n"));
    a_line_with_no_newline, "does not match its entry", |f| of_body(f, 0, str::to_owned);
    a_line_too_few, "does not match its entry", |f| of_body(f, 0, |_| String::new());
    a_line_too_many, "goes on after its last entry", |f| of_body(f, 0, |line| format!("{line}\n{line}\n"));
    a_pointer_to_another_record, "does not match its entry", |f| of_body(f, 0, |_| format!("{{\"$ref\":\"{}\"}}\n", hash("x")));
    a_line_that_is_not_canonical, "not a canonical record", |f| of_lines(f, &[("a", r#"{"id":"a","type":"T","data":1.0}"#.into())]);
    a_line_with_another_id, "another id", |f| of_lines(f, &[("a", record("T", "b", json!(1)))]);
    a_line_of_another_type, "another type", |f| of_lines(f, &[("a", record("T", "a", json!(1))), ("b", record("U", "b", json!(1)))]);
    a_leaf_of_another_type, "not of its tree's type", |f| of_lines(f, &[("a", record("U", "a", json!(1)))]);
    a_leaf_of_files_in_a_tree_of_records, "not of its tree's type", |f| {
        let leaf = f.bare_leaf(vec![json!([hash("x"), 1])]);
        f.root_of(&leaf);
    };

    a_root_with_a_member_too_many, "wrong members", |f| of_root(f, |root| root["extra"] = 1.into());
    a_root_with_a_member_too_few, "wrong members", |f| of_root(f, |root| drop(root.as_object_mut().unwrap().remove("private")));
    a_root_of_another_protocol, "not of protocol v2", |f| of_root(f, |root| root["underlay"] = 3.into());
    a_root_whose_metadata_is_no_object, "must be a JSON object", |f| of_root(f, |root| root["metadata"] = 3.into());
    a_root_with_a_bad_slug, "is not a type", |f| of_root(f, |root| root["public"]["types"] = json!({".T": root["public"]["types"]["T"]}));
    a_null_root_with_totals, "totals that are not zero", |f| of_root(f, |root| root["public"]["files"]["bytes"] = 1.into());
    a_tree_with_another_count, "not what its parent states", |f| of_root(f, |root| root["public"]["types"]["T"]["count"] = 2.into());
    a_tree_with_other_bytes, "not what its parent states", |f| of_root(f, |root| root["public"]["types"]["T"]["bytes"] = 2.into());
    a_private_set_that_is_empty, "the private set is empty", |f| of_private(f, false, Some("salt"), "");
    a_private_set_with_no_salt, "salt", |f| of_private(f, true, None, "");

    a_leaf_that_runs_past_a_boundary, "leaf runs past a boundary", |f| {
        let leaf = f.leaf(&[&closing("a", 1), "z"]);
        f.root_of(&leaf);
    };
    a_leaf_that_ends_before_a_boundary, "leaf ends before a boundary", |f| {
        let rows = [f.leaf(&[&closing("a", 0)]), f.leaf(&["z"])];
        let top = f.node(1, &rows);
        f.root_of(&top);
    };
    a_node_that_runs_past_a_boundary, "node runs past a boundary", |f| {
        let rows = [f.leaf(&[&closing("a", 2)]), f.leaf(&["z"])];
        let top = f.node(1, &rows);
        f.root_of(&top);
    };
    a_node_that_ends_before_a_boundary, "node ends before a boundary", |f| {
        let halves = [f.leaf(&[&closing("a", 1)]), f.leaf(&["z"])].map(|leaf| f.node(1, &[leaf]));
        let top = f.node(2, &halves);
        f.root_of(&top);
    };
    a_root_above_the_lowest_lone_node, "only one child", |f| {
        let leaf = f.leaf(&["a"]);
        let top = f.node(1, &[leaf]);
        f.root_of(&top);
    };
}

#[tokio::test]
async fn a_leaf_of_the_base_is_refused_in_a_place_where_it_does_not_fit() {
    let mut base = Forge::default();
    let rows = [base.leaf(&[&closing("a", 1)]), base.leaf(&["c", "m"])];
    let top = base.node(1, &rows);
    base.root_of(&top);
    // The base's last leaf, followed by another, and after one that reaches into it.
    for (id, at, words) in
        [("z".into(), 2, "ends before a boundary"), (closing("d", 1), 1, "do not follow those before")]
    {
        let (mut next, mut rows, cloner) = (Forge::default(), rows.to_vec(), Cloner::new().await);
        rows.insert(at, next.leaf(&[&id]));
        let top = next.node(1, &rows);
        next.root_of(&top);
        cloner.pull(&Host::new([base.clone()])).await.unwrap();
        let host = Host::new([base.clone(), next]);
        cloner.refuses(&host, words).await;
        assert!(host.verify().await.problem.unwrap().contains(words));
    }
}

#[tokio::test]
async fn a_pack_that_is_no_whole_tar_is_refused() {
    let mangles: [(Mangle, _); 3] = [
        (|tar| tar.truncate(tar.len() - 1500), "cut short"),
        (|tar| tar[3] ^= 1, "header is damaged"),
        (|tar| *tar = deflate(tar).repeat(2), "not a tar"),
    ];
    for (mangle, words) in mangles {
        Cloner::new().await.refuses(&Host { mangle, ..Host::new([sound()]) }, words).await;
    }
}

#[tokio::test]
async fn a_private_set_does_not_enter_a_clone_of_the_public_set() {
    let (cloner, options) =
        (Cloner::new().await, PullOptions { public_only: true, ..PullOptions::default() });
    cloner.pull_with(&Host::new([]), &options).await.unwrap();
    cloner.refuses(&Host::new([sound()]), "only the public set was asked for").await;
}

#[tokio::test]
async fn an_index_in_a_body_is_not_believed() {
    // Our own kind of index, which claims 65 MB of text for one member.
    let mut forge = Forge::default();
    let ids = Vec::from_iter((1000..2000).map(|n| closing(&format!("{n}-"), 0)));
    let leaf = forge.bare_leaf(ids.iter().map(|id| json!([id, hash(id), 65_536])).collect());
    let member = deflate(&[b'\n'; 1000]);
    let index =
        [&[12, 0, b'U', b'L', 8, 0, 1, 0][..], &(member.len() as u32).to_le_bytes(), &1000u16.to_le_bytes()]
            .concat();
    let body = [&[0x1f, 0x8b, 8, 4], &member[4..10], &index, &member[10..]].concat();
    forge.put(format!("bodies/{}.ndjson.gz", leaf[1].as_str().unwrap()), body);
    forge.root_of(&leaf);
    Cloner::new().await.refuses(&Host::new([forge]), "too many lines").await;
}

#[tokio::test]
async fn a_body_too_long_to_hold_is_checked_before_it_is_stored() {
    let (mut version, cloner) = (Forge::plain("a"), Cloner::new().await);
    let at = version.find("bodies/");
    let padding = deflate(b"").repeat(400_000);
    version.objects[at].1.extend(padding);
    let mut damaged = version.clone();
    damaged.objects[at].1.extend(deflate(b"more\n"));
    cloner.refuses(&Host::new([damaged]), "goes on after its last entry").await;
    assert!(!cloner.folder.path().join("bodies").exists());
    cloner.pull(&Host::new([version.clone()])).await.unwrap();
    assert!(super::objects(cloner.folder.path())[&version.objects[at].0] == version.objects[at].1);
}
