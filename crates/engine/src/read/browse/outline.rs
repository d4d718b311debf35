//! What a version holds, without its records.

use futures::{StreamExt, TryStreamExt, stream};
use underlay_protocol::{FileHash, Metadata, SchemaHash, TypeSlug};
use underlay_wire::VersionRef;

use crate::{Access, Engine, Result};

const LOOKUPS: usize = 8;

pub struct Outline {
    pub metadata: Option<Metadata>,
    pub types: Vec<TypeOutline>,
}

pub struct TypeOutline {
    pub slug: TypeSlug,
    pub schema: SchemaHash,
    /// In both sets together.
    pub records: u64,
    pub private_records: u64,
    pub bytes: u64,
    /// The public does not know of it.
    pub is_private: bool,
}

pub struct FileFacts {
    pub hash: FileHash,
    pub size: u64,
    pub media_type: Option<String>,
    pub is_private: bool,
    pub is_withheld: bool,
}

impl Engine {
    pub async fn outline(&self, access: &Access, version: VersionRef) -> Result<Outline> {
        let (_, view) = self.open_version(access, version).await?;
        let sets = &view.snapshot().sets;
        let describe = |(slug, schema): (TypeSlug, _)| {
            let (public, private) = (sets.public.tree(slug.as_str()), sets.private.tree(slug.as_str()));
            TypeOutline {
                schema,
                records: public.count + private.count,
                private_records: private.count,
                bytes: public.bytes + private.bytes,
                is_private: !sets.public.types.contains_key(&slug),
                slug,
            }
        };
        Ok(Outline {
            metadata: view.snapshot().metadata.clone(),
            types: view.types().into_iter().map(describe).collect(),
        })
    }

    /// One type's schema, as it was published.
    pub async fn read_schema(&self, access: &Access, version: VersionRef, slug: &str) -> Result<String> {
        let (_, view) = self.open_version(access, version).await?;
        let hash = view.types().remove(slug).ok_or_else(crate::Error::not_found)?;
        Ok(self.repository.read_schema(hash).await?)
    }

    /// Those of `hashes` that the caller may read in this version.
    pub async fn describe_files(
        &self,
        access: &Access,
        version: VersionRef,
        hashes: Vec<FileHash>,
    ) -> Result<Vec<FileFacts>> {
        let (row, view) = &self.open_version(access, version).await?;
        let public = &self.view(&access.public_only(), row).await?;
        let withholding = &self.withholding(access.collection.takedown_revision).await?;
        let media_types = &self.catalog.media_types(access.collection_id(), &hashes).await?;
        let describe = |hash| async move {
            let Some(size) = view.file_size(hash).await? else { return Result::Ok(None) };
            Ok(Some(FileFacts {
                hash,
                size,
                media_type: media_types.get(&hash).cloned().flatten(),
                is_private: public.file_size(hash).await?.is_none(),
                is_withheld: withholding.files.contains(&hash),
            }))
        };
        let facts: Vec<_> = stream::iter(hashes).map(describe).buffered(LOOKUPS).try_collect().await?;
        Ok(facts.into_iter().flatten().collect())
    }
}
