//! A clone's versions in order: those that it pulled, then those committed to it.

use underlay_protocol::{Semver, VersionHash, log::Entry};
use underlay_repository::read::View;
use underlay_wire::VersionRef;

use crate::{Local, Result, Unpushed};

pub(crate) struct Step {
    pub seq: u64,
    pub semver: Semver,
    pub hash: VersionHash,
    pub base_semver: Option<Semver>,
    pub message: Option<String>,
    pub app_id: Option<String>,
    pub created_at: String,
}

impl From<&Entry> for Step {
    fn from(entry: &Entry) -> Self {
        let underlay_protocol::log::Statement {
            seq,
            semver,
            version_hash,
            base_semver,
            message,
            app_id,
            created_at,
            ..
        } = (**entry).clone();
        Self { seq, semver, hash: version_hash, base_semver, message, app_id, created_at }
    }
}

impl From<&Unpushed> for Step {
    fn from(commit: &Unpushed) -> Self {
        let Unpushed { seq, semver, hash, base_semver, message, created_at, .. } = commit.clone();
        Self { seq, semver, hash, base_semver, message, app_id: None, created_at: created_at.to_string() }
    }
}

impl Local {
    /// The commits that the server does not have, oldest first.
    pub fn unpushed(&self) -> &[Unpushed] {
        &self.state.commits
    }

    pub(crate) async fn last_seq(&self) -> Result<u64> {
        Ok(match self.state.commits.last() {
            Some(commit) => commit.seq,
            None => self.repository.read_head(self.state.id).await?.map_or(0, |head| head.seq),
        })
    }

    pub(crate) async fn step(&self, seq: u64) -> Result<Step> {
        Ok(match self.state.commits.iter().find(|commit| commit.seq == seq) {
            Some(commit) => commit.into(),
            None => (&self.repository.read_entry(self.state.id, seq).await?).into(),
        })
    }

    pub(crate) async fn find(&self, version: VersionRef) -> Result<Option<Step>> {
        for seq in (1..=self.last_seq().await?).rev() {
            let step = self.step(seq).await?;
            if [VersionRef::Latest, VersionRef::Semver(step.semver), VersionRef::Hash(step.hash)]
                .contains(&version)
            {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    /// The sets that are here.
    pub(crate) async fn view(&self, step: &Step) -> Result<View> {
        Ok(self.reader.view(step.hash, self.holds_private(step.seq)).await?)
    }
}
