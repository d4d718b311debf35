//! The operations as plain HTTP requests, with the operator's token.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    axes::Operation,
    workload::{Step, Workload},
};
use crate::{
    corpus::Corpus,
    process::TOKEN,
    push::{Collection, LARGE_BATCHES, send},
};

/// Reads a stream to its end, and returns its number of lines.
async fn drain(request: RequestBuilder) -> Result<u64> {
    let (mut response, mut lines) = (request.bearer_auth(TOKEN).send().await?.error_for_status()?, 0);
    while let Some(chunk) = response.chunk().await? {
        lines += memchr::memchr_iter(b'\n', &chunk).count() as u64;
    }
    Ok(lines)
}

/// Returns the number of pages.
async fn manifest(page: impl Fn() -> RequestBuilder) -> Result<u64> {
    #[derive(Deserialize)]
    struct Paged {
        pagination: Value,
    }
    let mut cursor = String::new();
    for pages in 1.. {
        let request = page().query(&[("limit", "50000"), ("cursor", &cursor)]).bearer_auth(TOKEN);
        let Paged { pagination } = request.send().await?.error_for_status()?.json().await?;
        if pagination["hasMore"] == false {
            return Ok(pages);
        }
        cursor = pagination["nextCursor"].as_str().context("no cursor")?.into();
    }
    bail!("the manifest has no end")
}

/// Returns the server's answer. `version` is what the one-record commit of the same turn made.
pub async fn call(
    collection: &Collection,
    workload: &Workload,
    operation: Operation,
    step: &Step,
    version: &str,
) -> Result<Value> {
    use Operation::*;
    let get = |path: &str| collection.http.get(format!("{}/{path}", collection.url()));
    let record = || format!("records/{}/{}", step.type_slug, step.id.replace('/', "%2F"));
    let lines = |schemas| Corpus { path: step.file.clone(), schemas, copies: 1 };
    match operation {
        Push => collection.stage(&workload.corpus, LARGE_BATCHES).await?.publish().await,
        Update | Append | Commit | Daily => {
            collection.stage(&lines(Value::Null), LARGE_BATCHES).await?.publish().await
        }
        Delete => {
            let session = collection.open(&Value::Null).await?;
            for batch in lines(Value::Null).batches(LARGE_BATCHES)? {
                session.delete(batch?).await?;
            }
            session.publish().await
        }
        Schema => collection.open(&serde_json::from_slice(&fs::read(&step.file)?)?).await?.publish().await,
        Fork => {
            let body = json!({ "targetOrg": "bench", "slug": format!("fork{}", step.turn) });
            send(collection.http.post(format!("{}/fork", collection.url())).json(&body)).await
        }
        Get => send(get(&format!("versions/latest/{}", record()))).await,
        History => send(get(&format!("{}/history", record()))).await,
        Page => {
            let page =
                send(get(&format!("versions/latest/records?limit=100&offset={}", step.offset))).await?;
            ensure!(page["records"].get(99).is_some(), "the page at {} is short", step.offset);
            Ok(page)
        }
        Diff => {
            let diff = send(get(&format!("versions/{version}/diff"))).await?;
            ensure!(diff["updated"][0]["id"] == step.id, "the diff is wrong: {diff}");
            Ok(diff)
        }
        Manifest => Ok(manifest(|| get("versions/latest/manifest")).await?.into()),
        Export => {
            let count = drain(get("versions/latest/records.ndjson")).await?;
            ensure!(count == workload.size, "the export has {count} lines");
            Ok(count.into())
        }
        ExportGz => Ok(drain(get("versions/latest/records.ndjson.gz")).await?.into()),
        ExportTar => Ok(drain(get("export?format=tar")).await?.into()),
        ExportTarGz => Ok(drain(get("export?format=tar.gz")).await?.into()),
        Pack => Ok(drain(get("versions/latest/pack?sets=all")).await?.into()),
        Upload | Clone | Verify | Mirror | Pull | Sync | Sorted | Csv => {
            bail!("{operation} is not one request")
        }
    }
}
