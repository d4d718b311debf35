//! A collection of awkward records, and what each of its versions must hold.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use underlay_protocol::{RecordHash, json::to_canonical};

use super::site::Site;
use crate::host::{C, ndjson};

pub type Key = (String, String);

/// A version: each record's data, and whether it is in the private set.
#[derive(Clone, Default)]
pub struct State(pub BTreeMap<Key, (Value, bool)>);

/// As long as a type can be, so that its name in a tar needs a PAX header.
pub fn long_type() -> String {
    format!("é 🦀 %2F?{}", "t".repeat(116))
}

pub fn awkward_ids() -> Vec<String> {
    let short = [
        "a/b",
        "/",
        "100%",
        "%2F",
        "with space",
        "a+b&c=d?e#f",
        "🦀",
        "\u{ffff}",
        "q\",\"data\":\\\n\0",
        "history",
    ];
    short.map(String::from).into_iter().chain(["x".repeat(1024), "🦀".repeat(256)]).collect()
}

impl State {
    pub fn seen(&self, with_private: bool) -> Self {
        Self(self.0.clone().into_iter().filter(|(_, (_, private))| with_private || !private).collect())
    }

    pub fn canonical(&self, key: &Key) -> String {
        let (id, slug, data) = (to_canonical(&key.1), to_canonical(&key.0), to_canonical(&self.0[key].0));
        format!("{{\"id\":{id},\"type\":{slug},\"data\":{data}}}")
    }

    /// The record's members that are named, as an answer shows them.
    pub fn show(&self, key: &Key, members: &[&str]) -> Value {
        let (data, private) = &self.0[key];
        let hash = RecordHash::of(self.canonical(key).as_bytes());
        let mut record =
            json!({ "type": key.0, "id": key.1, "data": data, "hash": hash, "private": private });
        let is_shown = |name: &str| {
            ["type", "id"].contains(&name) || members.contains(&name) && (name != "private" || *private)
        };
        record.as_object_mut().unwrap().retain(|name, _| is_shown(name));
        record
    }

    pub fn all(&self, members: &[&str]) -> Vec<Value> {
        self.0.keys().map(|key| self.show(key, members)).collect()
    }

    pub fn records(&self) -> Vec<Value> {
        self.all(&["data", "hash", "private"])
    }
}

fn first(count: u32, random: &mut fastrand::Rng) -> State {
    let mut state = BTreeMap::new();
    for (n, id) in awkward_ids().into_iter().enumerate() {
        state.insert((long_type(), id.clone()), (json!([n, null, id]), n % 4 == 3));
    }
    for n in 0..count {
        let slug = ["A", "A", "A", "B", "Vault"][random.usize(..5)];
        let private = slug == "Vault" || random.u8(..3) == 0;
        state.insert((slug.into(), format!("{:05}", random.u32(..99_999))), (json!({ "n": n }), private));
    }
    for (id, private) in [("large", false), ("large too", true)] {
        state.insert(("A".into(), id.into()), (json!(id.repeat(20_000)), private));
    }
    state.insert(("B".into(), "null".into()), (Value::Null, false));
    State(state)
}

/// Adds, removes, changes and moves a few records, and removes a long run of them.
fn edited(State(state): &State, random: &mut fastrand::Rng) -> State {
    let run = random.usize(..state.len() / 2);
    let mut next = BTreeMap::new();
    for (at, (key, (data, private))) in state.clone().into_iter().enumerate() {
        let (changed, moved) = (json!({ "changed": random.u32(..) }), key.0 == "Vault" || !private);
        match random.u8(..if key.0 == long_type() { 10 } else { 60 }) {
            _ if (run..run + state.len() / 12).contains(&at) => {}
            0 => {}
            1 => next.extend([(key, (changed, private))]),
            2 => next.extend([(key, (data, moved))]),
            3 => next.extend([(key, (changed, moved))]),
            4 if key.1.len() < 99 => {
                next.extend([
                    ((key.0.clone(), format!("{}+", key.1)), (changed, moved)),
                    (key, (data, private)),
                ]);
            }
            _ => next.extend([(key, (data, private))]),
        }
    }
    State(next)
}

/// Publishes `C` as v1.0.0, v1.1.0 and so on, and returns what each holds.
pub async fn publish(site: &Site, count: u32, versions: usize, seed: u64) -> Vec<State> {
    let mut random = fastrand::Rng::with_seed(seed);
    let schemas = json!({ "A": {}, "B": {}, "Empty": {}, "Vault": { "private": true }, long_type(): {} });
    site.create("data", true).await;
    let mut states: Vec<State> = Vec::new();
    for _ in 0..versions {
        let base = states.last().cloned().unwrap_or_default();
        let state = if states.is_empty() { first(count, &mut random) } else { edited(&base, &mut random) };
        let session = site.open(C, json!({ "schemas": schemas, "metadata": { "readme": "# Data\n" } })).await;
        let changed = state.0.iter().filter(|(key, record)| base.0.get(key) != Some(record));
        site.upload(&session, ndjson(changed.map(|(key, _)| state.show(key, &["data", "private"]))))
            .await
            .expect(200);
        let gone =
            ndjson(base.0.keys().filter(|key| !state.0.contains_key(key)).map(|key| base.show(key, &[])));
        if !gone.is_empty() {
            site.delete_records(&session, gone).await.expect(200);
        }
        site.commit(&session).await.expect(201);
        states.push(state);
    }
    states
}
