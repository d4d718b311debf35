//! Clones, local commits, verification and repair.

mod committing;
mod forge;
mod host;
mod logs;
mod packs;
mod pulling;
mod repairing;
mod trees;
mod versions;

use std::{collections::BTreeMap, fs, path::Path};

/// The objects of the protocol's layout in a folder.
fn objects(dir: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(dir).into_iter().flatten().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_file() {
            found.insert(name, fs::read(entry.path()).unwrap());
        } else if name != "_underlay" {
            found.extend(
                objects(&entry.path()).into_iter().map(|(key, bytes)| (format!("{name}/{key}"), bytes)),
            );
        }
    }
    found
}
