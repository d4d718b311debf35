//! Listing and downloading files.

use reqwest::Method;
use serde_json::json;

use super::site::{Mode, add_file, download, export, header, lines, reference, send};
use crate::host::{C, Reply, items, ndjson};

in_both_modes![
    files_are_served_as_attachments_and_in_ranges,
    a_file_stays_readable_by_whoever_could_once_read_it
];

fn item(id: &str, files: &[&String], private: bool) -> serde_json::Value {
    json!({ "id": id, "type": "Item", "private": private, "data": { "files": Vec::from_iter(files.iter().map(|file| reference(file))) } })
}

async fn files_are_served_as_attachments_and_in_ranges(mode: Mode) {
    let site = mode.start().await;
    site.create("data", true).await;
    let [page, empty] = [add_file(&site, C, "<script>0123456789").await, add_file(&site, C, "").await];
    let (public, path) = (site.public(), format!("{C}/files/sha256:{page}"));
    site.get(&path).await.refused(404, "Not found");
    site.push(C, items(), &ndjson([item("a", &[&page, &empty], false)])).await.expect(201);

    let whole = download(&public, &path, None).await;
    assert_eq!((whole.status, &whole.bytes[..]), (200, &b"<script>0123456789"[..]));
    assert_eq!(header(&whole, "content-disposition"), format!("attachment; filename=\"{page}\""));
    assert_eq!(header(&whole, "x-content-type-options"), "nosniff");
    let part = download(&public, &path, Some("bytes=8-11")).await;
    assert_eq!(
        (part.status, header(&part, "content-range"), &part.bytes[..]),
        (206, "bytes 8-11/18", &b"0123"[..])
    );
    assert_eq!(download(&public, &path, Some("bytes=18-")).await.status, 416);
    let nothing = download(&public, &format!("{C}/files/{empty}"), None).await;
    assert_eq!((nothing.status, nothing.bytes.len()), (200, 0));

    let head = send(&public, Method::HEAD, &path, "").await;
    assert_eq!(
        (head.status, header(&head, "content-length"), header(&head, "content-type")),
        (200, "18", "text/html")
    );
    assert_eq!(
        Reply::to(public.request(Method::GET, &path).header("if-none-match", header(&head, "etag")))
            .await
            .status,
        304
    );
    let stale = Reply::to(
        public.request(Method::GET, &path).header("range", "bytes=0-0").header("if-range", "\"other\""),
    )
    .await;
    let expected = if mode == Mode::Embedded { (200, "public, max-age=60") } else { (302, "no-store") };
    assert_eq!((stale.status, header(&stale, "cache-control")), expected);
    assert_eq!(export(&public, C).await[&format!("files/{page}")], whole.bytes);
}

async fn a_file_stays_readable_by_whoever_could_once_read_it(mode: Mode) {
    let site = mode.start().await;
    site.create("data", true).await;
    let [shared, private, new] = [
        add_file(&site, C, "shared").await,
        add_file(&site, C, "private").await,
        add_file(&site, C, "new").await,
    ];
    let first = [
        item("a", &[&shared, &shared], false),
        item("b", &[&shared], false),
        item("c", &[&shared, &private], true),
    ];
    site.push(C, items(), &ndjson(first)).await.expect(201);
    let listed = |hash: &String, size: u64, count: u64| json!({ "hash": hash, "size": size, "mediaType": "text/html", "referenceCount": count });
    let mut all = [listed(&shared, 6, 3), listed(&private, 7, 1)];
    all.sort_by_key(|file| file["hash"].to_string());
    let files = format!("{C}/versions/latest/files");
    assert_eq!(site.get(&files).await.expect(200), json!(all));
    assert_eq!(
        site.get(&format!("{files}?after={}", all[0]["hash"].as_str().unwrap())).await.expect(200),
        json!(all[1..])
    );
    assert_eq!(site.public().get(&files).await.expect(200), json!([listed(&shared, 6, 2)]));

    let second = [item("a", &[&new], false), item("b", &[], false), item("c", &[&shared, &new], true)];
    site.push(C, json!({}), &ndjson(second)).await.expect(201);
    for (client, reads_private) in [(&site.public(), false), (&site, true)] {
        assert_eq!(download(client, &format!("{C}/files/{shared}"), None).await.bytes, "shared");
        assert_eq!(
            download(client, &format!("{C}/files/{private}"), None).await.status,
            if reads_private { 200 } else { 404 }
        );
        let meta = &client.get(&format!("{C}/versions/latest/diff")).await.expect(200)["meta"];
        assert_eq!((&meta["filesAdded"], &meta["filesRemoved"]), (&json!(1), &json!(1)));
    }

    site.repository.store().delete_under("files/").await.unwrap();
    let manifest = &lines(&export(&site.public(), C).await["manifest.json"])[0];
    assert_eq!(manifest["files_missing"], json!([new]));
}
