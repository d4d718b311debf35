//! Tokens, one for each origin, in a file that only its user can read.

use std::{collections::BTreeMap, fs, io, path::PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use underlay_client::Origin;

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
