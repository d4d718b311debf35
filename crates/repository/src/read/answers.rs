//! What a view holds, in the forms that a server answers with and a clone gives offline.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::value::RawValue;
use underlay_protocol::{Metadata, TypeSlug};
use underlay_wire::{ChangeKind, DiffMeta, DiffRecord, Record};

use super::{Change, Item, View};
use crate::{Error, Result, keys};

const SCHEMAS_AHEAD: usize = 16;

impl Item<'_> {
    fn raw_data(&self) -> Result<Box<RawValue>> {
        serde_json::from_slice(self.data())
            .map_err(|error| Error::damaged(&keys::record(&self.hash()), error))
    }

    /// Its record must have been fetched.
    pub fn to_record(&self) -> Result<Record> {
        Ok(Record {
            id: self.id().into_owned(),
            slug: self.slug().to_owned(),
            data: self.raw_data()?,
            hash: self.hash(),
            private: self.is_private(),
            semver: None,
        })
    }
}

impl Change {
    /// Fetches the new data, if there is any.
    pub async fn describe(self) -> Result<(ChangeKind, DiffRecord)> {
        let (kind, entry) = match self {
            Self::Added(entry) => (ChangeKind::Added, entry.with_record().await?),
            Self::Updated { after, .. } => (ChangeKind::Updated, after.with_record().await?),
            Self::Removed(entry) => (ChangeKind::Removed, entry),
        };
        let item = entry.first();
        let data = (kind != ChangeKind::Removed).then(|| item.raw_data()).transpose()?;
        Ok((kind, DiffRecord { id: item.id().into_owned(), slug: item.slug().to_owned(), data }))
    }
}

impl View {
    pub async fn schema_texts(&self) -> Result<BTreeMap<TypeSlug, Box<RawValue>>> {
        let read = |(slug, hash)| async move {
            let text = RawValue::from_string(self.reader.repository.read_schema(hash).await?);
            text.map(|schema| (slug, schema)).map_err(|error| Error::damaged(&keys::schema(&hash), error))
        };
        stream::iter(self.types()).map(read).buffered(SCHEMAS_AHEAD).try_collect().await
    }

    /// What differs from `base` besides records.
    pub async fn diff_meta(&self, base: Option<&Self>, count_files: bool) -> Result<DiffMeta> {
        let metadata = |view| Self::snapshot(view).metadata.as_ref().map(Metadata::as_str);
        let mut meta = DiffMeta {
            schema_changed: base.map(Self::types).unwrap_or_default() != self.types(),
            metadata_changed: base.and_then(metadata) != metadata(self),
            files_added: 0,
            files_removed: 0,
        };
        if count_files {
            meta.files_added = self.count_files_beyond(base).await?;
            if let Some(base) = base {
                meta.files_removed = base.count_files_beyond(Some(self)).await?;
            }
        }
        Ok(meta)
    }
}
