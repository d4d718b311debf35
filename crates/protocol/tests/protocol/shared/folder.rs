//! Reads the public vectors from `UNDERLAY_SHARED`, or from `../shared` beside the workspace.

use std::path::{Path, PathBuf};

use serde_json::Value;

fn path(relative: &str) -> PathBuf {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let shared = workspace.join(std::env::var_os("UNDERLAY_SHARED").unwrap_or("../shared".into()));
    assert!(shared.is_dir(), "{} is missing; set UNDERLAY_SHARED", shared.display());
    shared.join("vectors").join(relative)
}

pub fn read(file: &str) -> String {
    std::fs::read_to_string(path(file)).expect("the vector file is readable")
}

/// The files at any depth below `folder`, relative to it, in order.
pub fn files(folder: &str) -> Vec<String> {
    let mut found = Vec::new();
    for entry in path(folder).read_dir().expect("the vector folder is readable") {
        let entry = entry.expect("the entry is readable");
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() {
            found.extend(files(&format!("{folder}/{name}")).iter().map(|file| format!("{name}/{file}")));
        } else {
            found.push(name);
        }
    }
    found.sort();
    assert!(!found.is_empty(), "{folder} is empty");
    found
}

/// One section of `underlay-v2.json`.
pub fn section(name: &str) -> Value {
    serde_json::from_str::<Value>(&read("underlay-v2.json")).expect("the vectors are JSON")[name].take()
}

/// The cases of a list, which must have some.
pub fn list(cases: &Value) -> &[Value] {
    cases.as_array().filter(|cases| !cases.is_empty()).expect("a list of cases")
}
