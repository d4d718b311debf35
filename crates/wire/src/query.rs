//! The query parameters of the read routes.

use serde::{Deserialize, Serialize};
use underlay_protocol::{FileHash, Handle, NodeHash};
use utoipa::{IntoParams, ToSchema};

use crate::VersionRef;

macro_rules! queries {
    ($($query:item)*) => {$(
        #[derive(Debug, Clone, Default, Serialize, Deserialize, IntoParams)]
        #[into_params(parameter_in = Query)]
        $query
    )*};
}

queries! {
    pub struct CollectionsQuery {
        pub owner: Option<Handle>,
        /// Text to look for in the owner, slug, name and description.
        pub q: Option<String>,
        pub limit: Option<u64>,
        pub offset: Option<u64>,
    }

    pub struct ListQuery {
        pub limit: Option<u64>,
        pub offset: Option<u64>,
    }

    pub struct LogQuery {
        /// Only entries with a higher `seq`.
        pub after: Option<u64>,
        pub limit: Option<u64>,
    }

    pub struct SchemasQuery {
        pub version: Option<VersionRef>,
        /// This server always answers with the schemas as they were published.
        pub raw: Option<bool>,
    }

    pub struct RecordsQuery {
        #[serde(rename = "type")]
        pub slug: Option<String>,
        pub limit: Option<u64>,
        pub cursor: Option<String>,
        /// Applies without a cursor.
        pub offset: Option<u64>,
    }

    pub struct LinesQuery {
        #[serde(rename = "type")]
        pub slug: Option<String>,
        /// The type of the record that `after` names. Later types follow.
        pub after_type: Option<String>,
        /// The id to resume after.
        pub after: Option<String>,
    }

    pub struct TypeQuery {
        #[serde(rename = "type")]
        pub slug: Option<String>,
    }

    pub struct DiffQuery {
        /// The version before, unless given.
        pub from: Option<VersionRef>,
        pub limit: Option<u64>,
        pub cursor: Option<String>,
    }

    pub struct ManifestQuery {
        /// List only what changed since this version.
        pub since: Option<VersionRef>,
        pub limit: Option<u64>,
        pub cursor: Option<String>,
    }

    pub struct FilesQuery {
        /// *Extension:* only files with a higher hash.
        pub after: Option<FileHash>,
        pub limit: Option<u64>,
    }

    pub struct PackQuery {
        /// Leave out what this version reaches.
        pub base: Option<VersionRef>,
        pub sets: Option<Sets>,
        /// *Extension:* leave out the nodes up to this one, with their records and bodies.
        pub after: Option<NodeHash>,
    }

    pub struct ExportQuery {
        pub version: Option<VersionRef>,
        pub format: Option<ExportFormat>,
    }

    pub struct PartsQuery {
        /// The first part number to list.
        pub from: Option<u64>,
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sets {
    #[default]
    Public,
    All,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum ExportFormat {
    #[serde(rename = "tar")]
    Tar,
    #[default]
    #[serde(rename = "tar.gz")]
    TarGz,
}
