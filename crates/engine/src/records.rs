//! Reading a version's records.

use underlay_repository::read::{Extent, Position, Selection};
use underlay_store::ByteStream;
use underlay_wire::VersionRef;

use crate::{Access, Engine, Error, Result};

pub struct Lines {
    pub extent: Extent,
    pub bytes: ByteStream,
}

impl Engine {
    pub async fn record_lines(
        &self,
        access: &Access,
        version: VersionRef,
        slug: Option<String>,
        after_type: Option<String>,
        after: Option<String>,
    ) -> Result<Lines> {
        let after = match (after_type.or(slug.clone()), after) {
            (Some(slug), Some(id)) => Some(Position { slug, id }),
            (None, Some(_)) => return Err(Error::refused(400, "\"after\" needs \"type\" or \"after_type\"")),
            (_, None) => None,
        };
        let (selection, (_, view)) = (Selection { slug, after }, self.open_version(access, version).await?);
        Ok(Lines { extent: view.extent(&selection).await?, bytes: view.lines(&selection) })
    }
}
