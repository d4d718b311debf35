//! A collection as plain maps, and its objects built level by level. It shares no tree code with the product.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use underlay_protocol::tree::Shape;

pub fn hash(text: impl AsRef<[u8]>) -> String {
    const_hex::encode(Sha256::digest(text))
}

pub fn zeros(key: &str) -> u32 {
    u64::from_str_radix(&hash(key)[..16], 16).unwrap().trailing_zeros()
}

/// The size of each file that tests refer to.
pub fn file_size(file: &str) -> u64 {
    u64::from_str_radix(&file[..3], 16).unwrap()
}

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub text: String,
    pub files: Vec<String>,
    pub private: bool,
}

impl Record {
    pub fn public(text: impl ToString) -> Self {
        Self { text: text.to_string(), files: Vec::new(), private: false }
    }

    /// serde_json sorts members, and spells these strings as the canonical form does.
    fn data(&self) -> Value {
        json!({ "files": Vec::from_iter(self.files.iter().map(|file| json!({ "$file": format!("sha256:{file}") }))), "text": self.text })
    }

    pub fn line(&self, (slug, id): &Name) -> String {
        json!({ "type": slug, "id": id, "private": self.private, "data": self.data() }).to_string()
    }

    fn canonical(&self, (slug, id): &Name) -> String {
        format!("{{\"id\":{},\"type\":{},\"data\":{}}}", json!(id), json!(slug), self.data())
    }
}

/// A type and an id.
pub type Name = (String, String);

/// One session. An upload is all records or all deletes.
#[derive(Debug, Clone, Default)]
pub struct Edit {
    pub schemas: BTreeMap<String, Value>,
    pub uploads: Vec<Vec<(Name, Option<Record>)>>,
    pub declare: BTreeSet<String>,
    pub undeclare: BTreeSet<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Model {
    pub schemas: BTreeMap<String, Value>,
    /// `private` is the set that each record is in.
    pub records: BTreeMap<Name, Record>,
    declared: BTreeSet<String>,
}

/// What a version must store.
#[derive(Default)]
pub struct Expected {
    pub sets: Value,
    /// The inflated content of each object.
    pub objects: BTreeMap<String, String>,
    pub tallest: usize,
    pub forced_leaves: usize,
    pub forced_interiors: usize,
}

impl Model {
    pub fn after(&self, edit: &Edit) -> Self {
        let is_private = |schemas: &BTreeMap<String, Value>, slug: &str| schemas[slug]["private"] == true;
        let mut records = self.records.clone();
        records.retain(|(slug, _), _| edit.schemas.contains_key(slug));
        records.iter_mut().for_each(|((slug, _), record)| record.private &= !is_private(&self.schemas, slug));
        for (name, change) in edit.uploads.iter().flatten() {
            match change {
                Some(record) => records.insert(name.clone(), record.clone()),
                None => records.remove(name),
            };
        }
        records.iter_mut().for_each(|((slug, _), record)| record.private |= is_private(&edit.schemas, slug));
        Self {
            schemas: edit.schemas.clone(),
            records,
            declared: &(&self.declared - &edit.undeclare) | &edit.declare,
        }
    }

    /// Added, removed and updated since `base`.
    pub fn changes_since(&self, base: &Self) -> [u64; 3] {
        let twin = |of: &Self, name: &Name, record: &Record| {
            of.records.get(name).filter(|twin| twin.private == record.private).cloned()
        };
        let alone = |these: &Self, those| {
            these.records.iter().filter(|(name, record)| twin(those, name, record).is_none()).count()
        };
        let updated = self
            .records
            .iter()
            .filter(|(name, record)| twin(base, name, record).is_some_and(|twin| twin != **record))
            .count();
        [alone(self, base) as u64, alone(base, self) as u64, updated as u64]
    }

    pub fn expected(&self, shape: Shape) -> Expected {
        let mut expected = Expected::default();
        expected.sets = json!({ "public": self.set(false, shape, &mut expected), "private": self.set(true, shape, &mut expected) });
        expected
    }

    fn set(&self, private: bool, shape: Shape, expected: &mut Expected) -> Value {
        let mut types = BTreeMap::new();
        let mut files = if private { self.declared.clone() } else { BTreeSet::new() };
        for (slug, schema) in &self.schemas {
            let mut rows = Vec::new();
            for (name, record) in
                self.records.iter().filter(|(name, record)| name.0 == *slug && record.private == private)
            {
                let mut line = record.canonical(name);
                let entry = json!([name.1, hash(&line), line.len()]);
                if line.len() > 65_536 {
                    let pointer = json!({ "$ref": entry[1] }).to_string();
                    expected.objects.insert(
                        format!("records/{}.json.gz", hash(&line)),
                        std::mem::replace(&mut line, pointer),
                    );
                }
                rows.push((entry, line + "\n"));
                files.extend(record.files.iter().cloned());
            }
            if !rows.is_empty() || (schema["private"] == true) == private {
                let mut tree = build(rows, shape, expected);
                tree["schema"] = hash(schema.to_string()).into();
                types.insert(slug, tree);
            }
        }
        json!({ "types": types, "files": build(files.iter().map(|file| (json!([file, file_size(file)]), String::new())).collect(), shape, expected) })
    }
}

/// Each row is an entry and its line of the body, if it has one.
fn build(mut rows: Vec<(Value, String)>, shape: Shape, expected: &mut Expected) -> Value {
    if rows.is_empty() {
        return json!({ "root": null, "count": 0, "bytes": 0 });
    }
    let mut level = 0;
    loop {
        let most = if level == 0 { shape.max_entries } else { shape.max_children };
        let is_boundary = |(row, _): &(Value, String)| {
            zeros(row[0].as_str().unwrap()) >= u32::from(shape.leaf_bits + shape.level_bits * level)
        };
        let mut parents = Vec::new();
        for group in rows.split_inclusive(is_boundary).flat_map(|stretch| stretch.chunks(most)) {
            let last = group.last().unwrap();
            let forced = !is_boundary(last) && last != rows.last().unwrap();
            *if level == 0 { &mut expected.forced_leaves } else { &mut expected.forced_interiors } +=
                usize::from(forced);
            let entries: Vec<_> = group.iter().map(|(row, _)| row.as_array().unwrap()).collect();
            let text = if level == 0 {
                json!({ "e": entries, "t": "leaf" })
            } else {
                json!({ "e": entries, "l": level, "t": "node" })
            }
            .to_string();
            let count: u64 =
                entries.iter().map(|row| if level == 0 { 1 } else { row[2].as_u64().unwrap() }).sum();
            let bytes: u64 = entries.iter().map(|row| row.last().unwrap().as_u64().unwrap()).sum();
            if !last.1.is_empty() {
                expected.objects.insert(
                    format!("bodies/{}.ndjson.gz", hash(&text)),
                    group.iter().map(|(_, line)| line.as_str()).collect(),
                );
            }
            parents.push((json!([last.0[0], hash(&text), count, bytes]), String::new()));
            expected.objects.insert(format!("nodes/{}", hash(&text)), text);
        }
        if let [(root, _)] = &parents[..] {
            expected.tallest = expected.tallest.max(level.into());
            return json!({ "root": root[1], "count": root[2], "bytes": root[3] });
        }
        (rows, level) = (parents, level + 1);
    }
}
