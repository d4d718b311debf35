//! Writes objects by hand, with right hashes around whatever is wrong. It shares no code with the product's writers.

use serde_json::{Value, json};
use underlay_protocol::{
    CollectionId, NodeHash, Semver,
    json::to_canonical,
    log::{Entry, SigningKey, Statement},
    tree::trailing_zeros,
};
use underlay_repository::gzip::deflate;

pub const ID: &str = "0190a1b2-c3d4-7e5f-8a9b-0c1d2e3f4a5b";

pub fn hash(text: impl AsRef<[u8]>) -> String {
    NodeHash::of(text.as_ref()).to_string()
}

/// An id with this prefix that ends nodes of the first `levels` levels, and of no other.
pub fn closing(prefix: &str, levels: u8) -> String {
    let zeros = if levels == 0 { 0..10 } else { 4 + 6 * levels..10 + 6 * levels };
    (0..).map(|salt| format!("{prefix}{salt}")).find(|id| zeros.contains(&trailing_zeros(id))).unwrap()
}

pub fn record(slug: &str, id: &str, data: Value) -> String {
    format!(r#"{{"id":{},"type":"{slug}","data":{}}}"#, json!(id), to_canonical(&data))
}

/// The tree whose root has this row in a parent.
pub fn tree(row: &Value) -> Value {
    json!({"root": row[1], "count": row[2], "bytes": row[3]})
}

pub fn empty() -> Value {
    json!({"root": null, "count": 0, "bytes": 0})
}

/// Objects in the order of a pack.
#[derive(Default, Clone)]
pub struct Forge {
    pub objects: Vec<(String, Vec<u8>)>,
    /// The hash of the last root.
    pub version: String,
}

impl Forge {
    pub fn put(&mut self, key: String, bytes: impl Into<Vec<u8>>) {
        self.objects.push((key, bytes.into()));
    }

    /// The first object under a prefix.
    pub fn find(&self, prefix: &str) -> usize {
        self.objects.iter().position(|(key, _)| key.starts_with(prefix)).unwrap()
    }

    pub fn node_text(&mut self, text: &str) -> String {
        self.put(format!("nodes/{}", hash(text)), deflate(text.as_bytes()));
        hash(text)
    }

    /// A leaf with these entries, each ending in its size. Returns its row in a parent.
    pub fn bare_leaf(&mut self, entries: Vec<Value>) -> Value {
        let bytes: u64 =
            entries.iter().map(|entry| entry.as_array().unwrap().last().unwrap().as_u64().unwrap()).sum();
        let node = self.node_text(&to_canonical(&json!({"e": entries, "t": "leaf"})));
        json!([entries.last().unwrap()[0], node, entries.len(), bytes])
    }

    pub fn body(&mut self, leaf: &Value, text: &str) {
        self.put(format!("bodies/{}.ndjson.gz", leaf[1].as_str().unwrap()), deflate(text.as_bytes()));
    }

    /// A leaf and its body, from each entry's key and line.
    pub fn lines(&mut self, lines: &[(&str, String)]) -> Value {
        let leaf =
            self.bare_leaf(lines.iter().map(|(id, line)| json!([id, hash(line), line.len()])).collect());
        self.body(&leaf, &String::from_iter(lines.iter().map(|(_, line)| format!("{line}\n"))));
        leaf
    }

    /// A leaf of records of type `T`.
    pub fn leaf(&mut self, ids: &[&str]) -> Value {
        self.lines(&Vec::from_iter(ids.iter().map(|id| (*id, record("T", id, json!(1))))))
    }

    pub fn node(&mut self, level: u8, rows: &[Value]) -> Value {
        let total = |at: usize| rows.iter().map(|row| row[at].as_u64().unwrap()).sum::<u64>();
        let node = self.node_text(&to_canonical(&json!({"e": rows, "l": level, "t": "node"})));
        json!([rows.last().unwrap()[0], node, total(2), total(3)])
    }

    /// A type's listing.
    pub fn listed(&mut self, schema: &str, mut tree: Value) -> Value {
        self.objects.insert(0, (format!("schemas/{}.json", hash(schema)), schema.into()));
        tree["schema"] = hash(schema).into();
        tree
    }

    /// A set with the one type `T`.
    pub fn set(&mut self, tree: Value) -> Value {
        json!({"types": {"T": self.listed("{}", tree)}, "files": empty()})
    }

    /// Returns the commitment.
    pub fn private(&mut self, mut set: Value, salt: Option<&str>) -> Value {
        set.as_object_mut().unwrap().extend(salt.map(|salt| ("salt".into(), hash(salt).into())));
        let text = to_canonical(&set);
        self.put(format!("private/{}.json", hash(&text)), &*text);
        hash(text).into()
    }

    pub fn root_text(&mut self, text: &str) {
        self.put(format!("roots/{}.json", hash(text)), text);
        self.version = format!("ulv2:{}", hash(text));
    }

    pub fn root(&mut self, public: Value, private: Value) {
        self.root_text(&to_canonical(
            &json!({"underlay": 2, "metadata": null, "public": public, "private": private}),
        ));
    }

    /// A root with just this tree, of type `T`.
    pub fn root_of(&mut self, row: &Value) {
        let public = self.set(tree(row));
        self.root(public, Value::Null);
    }

    /// A sound version of one record.
    pub fn plain(id: &str) -> Self {
        let mut forge = Self::default();
        let leaf = forge.leaf(&[id]);
        forge.root_of(&leaf);
        forge
    }

    pub fn tar(&self) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for (key, bytes) in &self.objects {
            let mut header = tar::Header::new_ustar();
            header.set_size(bytes.len() as u64);
            // By a PAX header, which lets any name through.
            tar.append_pax_extensions([("path", key.as_bytes())]).unwrap();
            tar.append_data(&mut header, "object", &bytes[..]).unwrap();
        }
        tar.into_inner().unwrap()
    }
}

pub fn key(seed: u8) -> SigningKey {
    SigningKey::from_seed([seed; 32])
}

/// What a sound entry after `previous` says about a change of records.
pub fn statement(previous: Option<&Entry>, version: &Forge) -> Statement {
    let base = previous.map(|previous| previous.semver);
    Statement {
        collection_id: ID.parse::<CollectionId>().unwrap(),
        seq: previous.map_or(1, |previous| previous.seq + 1),
        prev: previous.map(Entry::hash),
        version_hash: version.version.parse().unwrap(),
        semver: Semver::after(base, underlay_protocol::Bump::Minor),
        base_semver: base,
        created_at: "2026-10-03T12:00:00Z".into(),
        message: None,
        app_id: None,
        actor_id: None,
    }
}
