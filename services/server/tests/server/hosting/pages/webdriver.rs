//! Headless Chromium, through the `chromedriver` on `PATH`.

use std::{
    io::{BufRead, BufReader},
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;
use underlay_testkit::{http::plain, wait::until};

use crate::host::Reply;

pub const ENTER: &str = "\u{e007}";
const TAB: &str = "\u{e004}";
const FLAGS: &str = "--headless --disable-gpu --disable-quic --disable-dev-shm-usage --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update --no-proxy-server --window-size=1280,900";

/// The driver and all that it started, killed when this is dropped.
struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = Command::new("sh").arg("-c").arg(format!("kill -KILL -{}", self.0.id())).status();
        let _ = self.0.wait();
    }
}

pub struct Browser {
    http: reqwest::Client,
    session: String,
    _driver: Driver,
    _home: TempDir,
}

impl Browser {
    pub async fn start(with_scripts: bool) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("HOME", home.path()).env("TMPDIR", home.path());
        let mut driver =
            Driver(command.process_group(0).stdout(Stdio::piped()).spawn().expect("chromedriver is on PATH"));
        let mut said = BufReader::new(driver.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = said.find_map(|line| {
            Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
        });
        std::thread::spawn(move || said.count());

        let mut args: Vec<_> = FLAGS.split_whitespace().collect();
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        // Chromium's sandbox refuses to start as root.
        args.extend((home.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let prefs = json!({ "profile.managed_default_content_settings.javascript": if with_scripts { 1 } else { 2 } });
        let wanted = json!({ "goog:chromeOptions": { "args": args, "prefs": prefs }, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = format!("http://127.0.0.1:{}/session", port.expect("chromedriver starts"));
        let browser = Self { http: plain(), session, _driver: driver, _home: home };
        let opened = browser.call("", json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        Self { session: format!("{}/{}", browser.session, opened["sessionId"].as_str().unwrap()), ..browser }
    }

    async fn send(&self, path: &str, body: Value) -> Reply {
        Reply::to(self.http.post(format!("{}{path}", self.session)).json(&body)).await
    }

    async fn call(&self, path: &str, body: Value) -> Value {
        self.send(path, body).await.expect(200)["value"].take()
    }

    pub async fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url })).await;
    }

    /// Null while the browser is between two pages.
    pub async fn evaluate(&self, expression: &str) -> Value {
        let reply =
            self.send("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] })).await;
        if reply.status == 200 { reply.expect(200)["value"].take() } else { Value::Null }
    }

    /// Waits until the page shows all of these.
    pub async fn sees(&self, words: &[&str]) {
        let shows = async || {
            let text = self.evaluate("document.readyState == 'complete' && document.body.innerText").await;
            text.as_str().is_some_and(|text| words.iter().all(|words| text.contains(words)))
        };
        until(&format!("the page shows {words:?}"), shows).await;
    }

    pub async fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        self.call(
            "/actions",
            json!({ "actions": [{ "type": "key", "id": "keys", "actions": Vec::from_iter(strokes) }] }),
        )
        .await;
    }

    /// Presses Tab until it is at the control whose name starts so, which must then show that it has the focus.
    pub async fn tab_to(&self, name: &str) {
        for _ in 0..100 {
            let focused =
                "(it => it != document.body && (it.ariaLabel ?? it.labels?.[0]?.innerText ?? it.innerText))";
            if self
                .evaluate(&format!("{focused}(document.activeElement)"))
                .await
                .as_str()
                .is_some_and(|it| it.starts_with(name))
            {
                return assert_eq!(
                    self.evaluate("getComputedStyle(document.activeElement).outlineStyle").await,
                    "solid"
                );
            }
            self.press(TAB).await;
        }
        panic!("Tab does not reach {name:?}");
    }

    /// Follows a link or presses a button, by keyboard.
    pub async fn choose(&self, name: &str) {
        self.tab_to(name).await;
        self.press(ENTER).await;
    }

    /// What the console has said since this was last asked. Breaches of the content security policy go there.
    pub async fn complaints(&self) -> Vec<Value> {
        let said = self.call("/se/log", json!({ "type": "browser" })).await;
        said.as_array().unwrap().iter().filter(|entry| entry["level"] == "SEVERE").cloned().collect()
    }
}
