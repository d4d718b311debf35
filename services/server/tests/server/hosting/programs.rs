//! Other people's programs read what the server sends.

use std::path::Path;

use serde_json::json;
use tokio::process::Command;
use underlay_protocol::tree::Shape;

use super::{
    model::publish,
    site::{Mode, add_file, fetch, gunzip, reference, untar},
};
use crate::host::{C, OPERATOR, ndjson};

async fn run(dir: &Path, program: &str, arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(program)
        .args(arguments)
        .current_dir(dir)
        .env("LC_ALL", "C.UTF-8")
        .env("NO_PROXY", "*")
        .output()
        .await;
    let output = output.unwrap_or_else(|error| panic!("{program}: {error}"));
    let said =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(&text[..text.len().min(30_000)]));
    assert!(output.status.success() && output.stderr.is_empty(), "{program}: {}{}", said[0], said[1]);
    output.stdout
}

#[tokio::test]
#[ignore = "needs GNU tar, gzip and python3"]
async fn tar_gzip_and_python_read_the_archives() {
    let site = Mode::Embedded.start_with(Default::default(), Shape::V2).await;
    let public = publish(&site, 5000, 1, 3).await[0].seen(false);
    site.push(C, json!({ "files": { "add": [add_file(&site, C, "a file").await] } }), "").await.expect(201);
    let dir = tempfile::tempdir().unwrap();
    let save = async |name: &str, route: &str| {
        let bytes = fetch(&site, &format!("{C}/{route}")).await;
        std::fs::write(dir.path().join(name), &bytes).unwrap();
        bytes
    };
    for (name, route) in [
        ("pack.tar", "versions/latest/pack?sets=all"),
        ("export.tar", "export?format=tar"),
        ("export.tar.gz", "export"),
    ] {
        let (bytes, folder) = (save(name, route).await, format!("{name}.d"));
        run(
            dir.path(),
            "tar",
            &["--extract", "--file", name, &format!("--one-top-level={folder}"), "--warning=no-timestamp"],
        )
        .await;
        let members = untar(&if name.ends_with("gz") { gunzip(&bytes) } else { bytes.into() });
        assert!(members.len() > 7);
        for (member, content) in members {
            assert!(std::fs::read(dir.path().join(&folder).join(&member)).unwrap() == content, "{member}");
        }
    }
    save("records.gz", "versions/latest/records.ndjson.gz").await;
    let expected: String = public.0.keys().map(|key| public.canonical(key) + "\n").collect();
    let script = "import gzip, json, sys\nfor line in gzip.open('records.gz'): json.loads(line); sys.stdout.buffer.write(line)";
    assert!(run(dir.path(), "gzip", &["-dc", "records.gz"]).await == expected.as_bytes());
    assert!(run(dir.path(), "python3", &["-c", script]).await == expected.as_bytes());
}

/// `SCHEMATHESIS_EXAMPLES` makes the search longer.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs schemathesis, PostgreSQL and MinIO"]
async fn schemathesis_finds_no_server_error() {
    let site = Mode::ScaledOut.start().await;
    publish(&site, 50, 2, 3).await;
    let file = add_file(&site, C, "a file").await;
    site.push(C, json!({}), &ndjson([json!({ "id": "f", "type": "B", "data": reference(&file) })]))
        .await
        .expect(201);
    let session = site.open(C, json!({})).await;
    let upload = site
        .post(&format!("{C}/files/uploads"), json!({ "hash": file, "size": 1u64 << 30 }))
        .await
        .expect(201);
    // Left to itself it would guess names, and see little but 404. The collection must also last the run.
    let config = format!(
        r#"
        [parameters]
        "path.owner" = "lab"
        "path.slug" = "data"
        "path.session" = "{}"
        "path.upload" = {}

        [[operations]]
        include-operation-id = ["delete_collection", "update_collection"]
        parameters = {{ "path.slug" = "spare" }}
        "#,
        session.rsplit_once('/').unwrap().1,
        upload["id"],
    );
    site.create("spare", true).await;
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("schemathesis.toml"), config).unwrap();
    let (url, token) = (
        format!("http://{}/api/openapi.json", site.server.addr()),
        format!("Authorization: Bearer {OPERATOR}"),
    );
    let examples = std::env::var("SCHEMATHESIS_EXAMPLES").unwrap_or("10".into());
    let checks = "not_a_server_error,response_schema_conformance";
    let arguments = [
        "run",
        &url,
        "-H",
        &token,
        "--checks",
        checks,
        "--phases",
        "fuzzing",
        "-n",
        &examples,
        "--max-redirects",
        "0",
        "--seed",
        "1",
        "--suppress-health-check",
        "all",
    ];
    println!("{}", String::from_utf8_lossy(&run(dir.path(), "schemathesis", &arguments).await));
    site.get(C).await.expect(200);
}
