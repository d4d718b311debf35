//! Tokens, one for each origin, in a file that only its user can read.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use underlay_client::Origin;
use underlay_protocol::FileHash;

pub const TOKEN_VARIABLE: &str = "UNDERLAY_TOKEN";

type Tokens = BTreeMap<Origin, String>;

fn folder() -> Result<PathBuf> {
    Ok(etcetera::choose_base_strategy()?.config_dir().join("underlay"))
}

pub fn path() -> Result<PathBuf> {
    Ok(folder()?.join("tokens.json"))
}

fn load() -> Result<Tokens> {
    let Ok(path) = path() else { return Ok(Tokens::new()) };
    match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Tokens::new()),
        read => {
            let text = read.with_context(|| path.display().to_string())?;
            // The parser's own message could quote a token.
            serde_json::from_slice(&text)
                .ok()
                .with_context(|| format!("{} is damaged; delete it", path.display()))
        }
    }
}

pub fn from_environment() -> Option<String> {
    std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.trim().is_empty())
}

pub fn token_for(origin: &Origin) -> Result<Option<String>> {
    from_environment().map_or_else(|| stored_for(origin), |token| Ok(Some(token)))
}

pub fn stored_for(origin: &Origin) -> Result<Option<String>> {
    Ok(load()?.remove(origin))
}

/// Stores or removes a token, and says whether there was one before.
pub fn set(origin: &Origin, token: Option<&str>) -> Result<bool> {
    let (mut tokens, folder, path) = (load()?, folder()?, path()?);
    let before = tokens.remove(origin);
    tokens.extend(token.map(|token| (origin.clone(), token.to_owned())));
    let save = || -> Result<()> {
        fs::create_dir_all(&folder)?;
        // A temporary file is its user's alone from the start, and the rename keeps that.
        let file = tempfile::NamedTempFile::new_in(&folder)?;
        serde_json::to_writer_pretty(&file, &tokens)?;
        file.as_file().sync_all()?;
        Ok(file.persist(&path).map(drop)?)
    };
    save().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(before.is_some())
}

/// Stands for the variable's token and a server, in a clone. Nobody can make one without knowing the token.
fn digest(origin: &Origin, token: &str) -> String {
    FileHash::of(format!("{origin}\n{}", token.trim()).as_bytes()).to_string()
}

fn digest_path(clone: &Path) -> PathBuf {
    clone.join(underlay_store::INTERNAL).join("token-digest")
}

/// Notes that a command named this server for the clone, with the variable's token.
pub fn note_named(clone: &Path, origin: &Origin) -> Result<()> {
    let (Some(token), path) = (from_environment(), digest_path(clone)) else { return Ok(()) };
    fs::write(&path, digest(origin, &token)).with_context(|| format!("cannot write {}", path.display()))
}

/// Whether the variable's token may go to a server that only a clone's folder names. That may be anyone's.
pub fn is_meant_for(token: &str, clone: &Path, origin: &Origin) -> bool {
    origin.is_loopback()
        || fs::read_to_string(digest_path(clone)).is_ok_and(|noted| noted == digest(origin, token))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_follows_a_clone_only_to_the_server_that_it_was_given_for() {
        let clone = tempfile::tempdir().unwrap();
        let [ours, theirs] =
            ["https://ours.example", "https://theirs.example"].map(|url| url.parse().unwrap());
        assert!(!is_meant_for("token", clone.path(), &ours));
        fs::create_dir(clone.path().join(underlay_store::INTERNAL)).unwrap();
        fs::write(digest_path(clone.path()), digest(&ours, "token")).unwrap();
        assert!(is_meant_for("token", clone.path(), &ours));
        assert!(!is_meant_for("token", clone.path(), &theirs) && !is_meant_for("other", clone.path(), &ours));
    }
}
