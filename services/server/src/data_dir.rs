//! The folder of an embedded server: its lock, secrets, catalog and repository.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use underlay_catalog::Catalog;
use underlay_engine::random_bytes;
use underlay_protocol::log::SigningKey;
use underlay_store::{Disk, Folder, OsDisk, Store};

use crate::Settings;

pub(crate) const SIGNING_KEY: &str = "signing-key";

/// 32 random bytes in base64url.
pub(crate) fn new_secret() -> String {
    URL_SAFE_NO_PAD.encode(random_bytes::<32>())
}

pub(crate) struct DataDir {
    path: PathBuf,
    /// Held for as long as the server runs. The system lets go of it when the process dies.
    _lock: File,
}

impl DataDir {
    pub fn open(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path)?;
        let mut builder = DirBuilder::new();
        // It holds private records as well as the secrets.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.exists()).collect();
        for folder in [path.join("repository"), path.join("catalog")] {
            builder
                .recursive(true)
                .create(&folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        for folder in missing.iter().filter_map(|folder| folder.parent()).chain([path.as_path()]) {
            OsDisk.sync_dir(folder)?;
        }
        let lock =
            File::create(path.join("lock")).with_context(|| format!("cannot write in {}", path.display()))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another server is using {}", path.display()),
            other => other?,
        }
        Ok(Self { path, _lock: lock })
    }

    /// Opens the catalog and the repository, and clears up after the last process that had them.
    pub async fn connect(&self, settings: &Settings) -> Result<(Catalog, Store)> {
        let folder = Folder::new(self.path.join("repository"));
        folder.remove_drafts().await?;
        let catalog = Catalog::open_sqlite(&self.catalog(), settings.catalog())
            .await
            .with_context(|| format!("cannot open {}", self.catalog().display()))?;
        // This process holds the lock, so whoever had a job or was deleting garbage is dead.
        catalog.reclaim_jobs(true).await?;
        catalog.forget_deleters().await?;
        Ok((catalog, Store::new(folder)))
    }

    fn catalog(&self) -> PathBuf {
        self.path.join("catalog/catalog.sqlite")
    }

    pub fn admin_token_path(&self) -> PathBuf {
        self.path.join("admin-token")
    }

    pub fn admin_token(&self) -> Result<String> {
        self.secret(&self.admin_token_path(), "ul_")
    }

    pub fn signing_key(&self) -> Result<String> {
        let path = self.path.join(SIGNING_KEY);
        // A new key would go on signing, and every clone would then refuse the log.
        if !path.exists() && self.catalog().exists() {
            bail!(
                "{} is missing, but this folder has been used before: restore it, or set UNDERLAY_SIGNING_KEY",
                path.display()
            );
        }
        self.secret(&path, "")
    }

    pub fn credentials_key(&self) -> Result<String> {
        self.secret(&self.path.join("credentials-key"), "")
    }

    /// Puts a new signing key in the old one's place, and keeps that beside it under its id. Returns the new one.
    pub fn rotate_signing_key(&self) -> Result<SigningKey> {
        let old: SigningKey = self.signing_key()?.parse()?;
        self.write_secret(
            &self.path.join(format!("{SIGNING_KEY}.{}", old.public().id())),
            &old.reveal_seed(),
        )?;
        let new = new_secret();
        self.write_secret(&self.path.join(SIGNING_KEY), &new)?;
        Ok(new.parse()?)
    }

    /// Readable only by this user.
    fn write_secret(&self, path: &Path, secret: &str) -> std::io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.path)?;
        writeln!(draft, "{secret}")?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        OsDisk.sync_dir(&self.path)
    }

    /// Reads a secret, creating it first if need be.
    fn secret(&self, path: &Path, prefix: &str) -> Result<String> {
        match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let secret = format!("{prefix}{}", new_secret());
                self.write_secret(path, &secret).map(|()| secret)
            }
            other => other.map(|text| text.trim().to_owned()),
        }
        .with_context(|| format!("cannot read or create {}", path.display()))
    }
}
