//! Whole versions as streams: lines, gzipped lines and packs.

use underlay_protocol::VersionHash;
use underlay_repository::read::{Extent, Position, Selection};
use underlay_store::ByteStream;
use underlay_wire::{LinesQuery, PackQuery, Sets, VersionRef};

use crate::{Access, Engine, Error, Result, takedowns::unavailable};

pub struct Lines {
    pub extent: Extent,
    pub bytes: ByteStream,
}

pub struct Pack {
    pub version: VersionHash,
    pub base: Option<VersionHash>,
    pub sets: Sets,
    pub bytes: ByteStream,
}

fn selection(LinesQuery { slug, after_type, after }: LinesQuery) -> Result<Selection> {
    let after = match (after_type.as_ref().or(slug.as_ref()), after) {
        (Some(slug), Some(id)) => Some(Position { slug: slug.clone(), id }),
        (None, Some(_)) => return Err(Error::refused(400, "\"after\" needs \"type\" or \"after_type\"")),
        (_, None) if after_type.is_some() => {
            return Err(Error::refused(400, "\"after_type\" needs \"after\""));
        }
        (_, None) => None,
    };
    Ok(Selection { slug, after })
}

impl Engine {
    pub async fn record_lines(
        &self,
        access: &Access,
        version: VersionRef,
        query: LinesQuery,
    ) -> Result<Lines> {
        let selection = selection(query)?;
        let (_, view) = self.open_content(access, version).await?;
        Ok(Lines { extent: view.extent(&selection).await?, bytes: view.lines(&selection) })
    }

    /// The public set's canonical lines, whoever asks.
    pub async fn gzipped_records(
        &self,
        access: &Access,
        version: VersionRef,
        slug: Option<String>,
    ) -> Result<Lines> {
        let (_, view) = self.open_content(&access.public_only(), version).await?;
        let extent = view.extent(&Selection { slug: slug.clone(), after: None }).await?;
        if slug.is_some() && extent.records == 0 {
            return Err(Error::not_found());
        }
        Ok(Lines { extent, bytes: view.gzipped(slug) })
    }

    pub async fn pack(&self, access: &Access, version: VersionRef, query: PackQuery) -> Result<Pack> {
        let sets = query.sets.unwrap_or_default();
        let access = &match sets {
            Sets::Public => access.public_only(),
            Sets::All if access.reads_private() => access.clone(),
            Sets::All => return Err(Error::refused(403, "sets=all needs a token for this collection")),
        };
        let (row, view) = self.open_content(access, version).await?;
        let sets = if row.public_only { Sets::Public } else { sets };
        let base = self.open_base(access, query.base).await?.map(|(_, base)| base);
        if view.pack_has_hidden(base.as_ref()).await? {
            return Err(unavailable("The pack would carry a record that is"));
        }
        let bytes = view.pack_after(base.as_ref(), query.after).await?;
        Ok(Pack { version: view.hash(), base: base.map(|base| base.hash()), sets, bytes })
    }
}
