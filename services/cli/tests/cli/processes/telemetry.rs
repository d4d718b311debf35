//! Traces, metrics and logs, as a collector and Prometheus see them.

use std::{collections::BTreeSet, sync::Arc};

use axum::{Router, body::Bytes, routing::post};
use opentelemetry_proto::tonic::{collector::trace::v1::ExportTraceServiceRequest, trace::v1::Span};
use parking_lot::Mutex;
use prost::Message;
use reqwest::Method;
use serde_json::Value;
use underlay_testkit::{
    http::{Client, Reply},
    services::Services,
    wait::{eventually, until},
};

use super::{
    cluster::{Backing, Cluster},
    process::{Process, TOKEN, serve, underlay},
    workload::{C, stage, start_commit},
};
use crate::publisher::Ran;

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy");
const METRICS: (&str, &str) = ("UNDERLAY_METRICS_LISTEN", "127.0.0.1:0");

/// Takes OTLP over HTTP.
#[derive(Clone, Default)]
struct Collector(Arc<Mutex<Vec<Bytes>>>);

impl Collector {
    async fn start() -> (Self, String) {
        let (collector, listener) =
            (Self::default(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (url, bodies) = (format!("http://{}", listener.local_addr().unwrap()), collector.0.clone());
        let router =
            Router::new().route("/v1/traces", post(async move |body: Bytes| bodies.lock().push(body)));
        tokio::spawn(axum::serve(listener, router).into_future());
        (collector, url)
    }

    /// Each span, with a description of the process that sent it.
    fn spans(&self) -> Vec<(String, Span)> {
        let mut spans = Vec::new();
        for body in self.0.lock().iter() {
            for batch in ExportTraceServiceRequest::decode(body.clone()).unwrap().resource_spans {
                let sent = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
                spans.extend(sent.map(|span| (format!("{:?}", batch.resource), span)));
            }
        }
        spans
    }
}

async fn scrape(process: &Process) -> String {
    let said =
        async || process.log().lines().find(|line| line.contains("serving metrics")).map(str::to_owned);
    let line: Value = serde_json::from_str(&eventually("the port is logged", said).await).unwrap();
    let reply = Client::new(line["addr"].as_str().unwrap().parse().unwrap(), "").get("/metrics").await;
    String::from_utf8(reply.bytes.into()).unwrap()
}

async fn stop(process: &mut Process) {
    process.signal("TERM");
    assert!(process.exit().await.success());
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn one_trace_follows_a_commit_from_the_api_through_the_workers() {
    let (collector, url) = Collector::start().await;
    let mut cluster = Cluster::start(Services::shared(), &[("OTEL_EXPORTER_OTLP_ENDPOINT", &url)]).await;
    cluster.client().commit(&cluster.session).await.expect(201);
    let ranges = cluster.assert_committed().await["progress"]["units"]["total"].as_u64().unwrap() as usize;
    // Stopping sends what is still waiting.
    for member in cluster.apis.iter_mut().chain(&mut cluster.workers) {
        stop(&mut member.process).await;
    }

    let spans = collector.spans();
    let trace = &spans.iter().find(|(_, span)| span.name == "assemble job").unwrap().1.trace_id;
    let named = |name: &str, service: &str| {
        let is_wanted = |(from, span): &&(String, Span)| {
            span.trace_id == *trace && span.name == name && from.contains(service)
        };
        Vec::from_iter(spans.iter().filter(is_wanted).map(|(_, span)| span))
    };
    let request = named("POST /api/collections/{owner}/{slug}/push/{session}/commit", "underlay-api");
    let jobs = ["plan job", "range job", "assemble job"].map(|name| named(name, "underlay-worker"));
    assert!(ranges > 1 && request.len() == 1 && request[0].parent_span_id.is_empty());
    assert_eq!(jobs.each_ref().map(Vec::len), [1, ranges, 1]);
    assert!(jobs.iter().flatten().all(|job| job.parent_span_id == request[0].span_id));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn the_queue_and_a_mirrors_lag_show_until_a_worker_comes() {
    let (backing, key) = (Backing::new(Services::shared()).await, "A".repeat(43));
    let settings = [METRICS, ("UNDERLAY_CREDENTIALS_KEY", &key), ("UNDERLAY_MIRROR_NETWORKS", "127.0.0.1")];
    let api = backing.member("api", &settings).await;
    let session = stage(&[&api.process.client]).await;
    let [endpoint, id, secret, ..] =
        backing.services.aws_variables(backing.services.minio()).map(|(_, value)| value);
    let mut add = underlay("admin");
    add.args(["mirror", "add", &format!("http://{}{C}", api.process.addr), &backing.services.store_url()]);
    add.args(["--endpoint", &endpoint, "--all-sets", "--private-location"]).env("UNDERLAY_TOKEN", TOKEN);
    add.envs([("UNDERLAY_MIRROR_ACCESS_KEY_ID", id), ("UNDERLAY_MIRROR_SECRET_ACCESS_KEY", secret)]);
    tokio::task::spawn_blocking(move || Ran::of(&mut add)).await.unwrap().expect(0, &[]);
    start_commit(&api.process.client, &session).await;

    let shows = async |lines: [&str; 4]| {
        let metrics = scrape(&api.process).await;
        lines.iter().all(|line| metrics.contains(&format!("\nunderlay_{line}\n")))
    };
    let waiting =
        ["workers 0", "mirrors 1", "mirror_lag_versions 1", r#"queue_jobs{kind="plan",state="queued"} 1"#];
    until("the work shows as waiting", async || shows(waiting).await).await;
    let _worker = backing.member("worker", &settings).await;
    let done =
        ["workers 1", "mirrors_failing 0", "mirror_lag_versions 0", r#"sessions{state="committing"} 0"#];
    until("it shows as done", async || shows(done).await).await;
}

/// The words that start with `underlay_`.
fn metric_names(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("underlay_"))
        .collect()
}

#[tokio::test]
async fn telemetry_has_what_the_dashboard_and_alerts_name_and_nothing_private() {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    let ((collector, url), data) = (Collector::start().await, tempfile::tempdir().unwrap());
    let settings = [
        METRICS,
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &url),
        ("OTEL_SERVICE_NAME", "chosen"),
        ("RUST_LOG", "debug"),
    ];
    let mut server = Process::start(serve(data.path()).envs(settings)).await;
    let client = server.client.clone();
    let session = stage(&[&client]).await;
    client.upload(&session, r#"{"id":"SECRET","type":"SECRET","data":"SECRET"}"#).await.expect(422);
    client.get(&format!("{C}/versions/latest/records/SECRET/SECRET?cursor=SECRET")).await.expect(404);
    client.get("/api/SECRET").await.expect(404);
    Reply::to(client.request("SECRET".parse().unwrap(), C)).await;
    let commit = client.request(Method::POST, &format!("{session}/commit?async=true"));
    Reply::to(commit.header("traceparent", format!("00-{TRACE}-b7ad6b7169203331-01"))).await.expect(202);
    assert_eq!(client.settled(&session).await["status"], "committed");

    assert!(!String::from_utf8_lossy(&client.get("/metrics").await.bytes).contains("underlay_build_info"));
    let metrics = scrape(&server).await;
    for line in ["received_records_total 13000", "commit_duration_seconds_count 2", "database_up 1"] {
        assert!(metrics.contains(&format!("\nunderlay_{line}\n")), "{line} is not in {metrics}");
    }
    let samples = String::from_iter(metrics.split_inclusive('\n').filter(|line| !line.starts_with('#')));
    for file in ["grafana/dashboards/underlay.json", "prometheus/alerts.yml"] {
        let text = std::fs::read_to_string(format!("{DEPLOY}/{file}")).unwrap();
        let (named, served) = (metric_names(&text), metric_names(&samples));
        assert!(named.len() > 5 && named.is_subset(&served), "{file}: {:?}", named.difference(&served));
    }

    stop(&mut server).await;
    let (log, spans) = (server.log(), format!("{:?}", collector.spans()));
    let lines = Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(lines.iter().any(|line| line["message"] == "published" && line["span"]["trace_id"] == TRACE));
    assert!(spans.contains("range job") && spans.contains("\\\"chosen\\\""));
    for private in [TOKEN, "SECRET", "lab/data"] {
        assert!([&log, &spans, &metrics].iter().all(|text| !text.contains(private)), "{private}");
    }
}

#[test]
fn an_exporter_that_cannot_work_is_refused_at_the_start() {
    let data = tempfile::tempdir().unwrap();
    let cases = [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_TRACES_EXPORTER", "zipkin"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "127.0.0.1:1"),
    ];
    for (name, value) in cases {
        Ran::of(serve(data.path()).env("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1").env(name, value))
            .expect(1, &[name]);
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_rules_and_they_fire_when_they_should() {
    for arguments in [["check", "rules", "alerts.yml"], ["test", "rules", "alerts.test.yml"]] {
        Ran::of(
            std::process::Command::new("promtool")
                .args(arguments)
                .current_dir(format!("{DEPLOY}/prometheus")),
        )
        .expect(0, &[]);
    }
}
