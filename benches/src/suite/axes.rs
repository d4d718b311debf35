//! What a figure is a figure of.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// An enum that flags, saved results and tables all spell the same way.
macro_rules! axis {
    ($name:ident { $($variants:tt)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($variants)* }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
            }
        }
    };
}

axis!(Shape {
    /// Standard: 196 bytes
    Small,
    /// Standard: 1 KB
    Works,
    /// 6 KB of Crossref works, some inside others
    Nested,
    /// 16 doubles at full precision
    Floats,
    /// Ids, names and text in seven scripts, some escaped
    Unicode,
    /// Ids of 200 bytes that differ in the last 8
    LongIds,
    /// 500 types, interleaved
    Types,
    /// Half the records private
    Private,
    /// A file reference in every record, and a file for every 100
    Files,
    /// 60 KB of text
    Large,
});

axis!(Mode {
    /// One process, SQLite and a folder
    Embedded,
    /// An API and a worker, PostgreSQL and MinIO
    Cluster,
});

axis!(Via { Http, Cli, Doltlite, Deltalake });

// They run in this order, each on what the ones before it left.
axis!(Operation {
    /// Uploading the files that the records refer to
    Upload,
    /// The first push
    Push,
    /// A point read
    Get,
    /// 100 records at a random offset
    Page,
    /// Every page of the manifest
    Manifest,
    /// records.ndjson, or the nearest that the interface has
    Export,
    /// records.ndjson.gz
    ExportGz,
    ExportTar,
    ExportTarGz,
    /// A full pack
    Pack,
    Clone,
    /// Verifying that clone
    Verify,
    /// The first copy to a mirror on MinIO
    Mirror,
    /// Every 500th record updated
    Update,
    /// Pulling that update
    Pull,
    /// The whole file with --sync: 0.1% updated and 0.1% gone
    Sync,
    /// 1% more records, after the last id
    Append,
    /// A one-record commit
    Commit,
    /// The diff of a one-record commit
    Diff,
    /// A record's history
    History,
    /// Every 500th record deleted
    Delete,
    /// A stricter schema for every type
    Schema,
    Fork,
    /// One of 30 updates of a random 0.13%
    Daily,
    /// A first push of the file sorted by id
    Sorted,
    /// A first push of the same data as CSV, with its schema inferred
    Csv,
});

impl Shape {
    pub const UNTUNED: [Self; 7] =
        [Self::Nested, Self::Floats, Self::Unicode, Self::LongIds, Self::Types, Self::Private, Self::Files];
    /// The standard corpora, with their sizes.
    pub const STANDARD: [(Self, u64); 2] = [(Self::Small, 1_000_000), (Self::Works, 300_000)];
}

impl Operation {
    /// Whether it starts from an empty server.
    pub fn is_first_push(self) -> bool {
        matches!(self, Self::Push | Self::Sorted | Self::Csv)
    }

    /// Whether it cannot run unless `other` has.
    pub fn needs(self, other: Self) -> bool {
        match other {
            Self::Upload => self != Self::Csv,
            Self::Push => self != Self::Upload && !self.is_first_push(),
            Self::Clone => matches!(self, Self::Verify | Self::Pull),
            Self::Update => matches!(self, Self::Pull | Self::Sync),
            Self::Commit => matches!(self, Self::Diff | Self::History),
            _ => false,
        }
    }
}

impl Via {
    pub fn is_peer(self) -> bool {
        matches!(self, Self::Doltlite | Self::Deltalake)
    }

    pub fn offers(self, operation: Operation, shape: Shape) -> bool {
        use Operation::*;
        match operation {
            Upload => shape == Shape::Files && !self.is_peer(),
            Csv => shape == Shape::Small && self == Self::Cli,
            Push | Get | Export | Update | Append | Commit | Daily => true,
            Manifest | ExportGz | ExportTar | ExportTarGz | Pack => self == Self::Http,
            Clone | Verify | Mirror | Pull | Sync => self == Self::Cli,
            Page | History => matches!(self, Self::Http | Self::Doltlite),
            Diff | Fork => self != Self::Deltalake,
            Sorted => matches!(self, Self::Cli | Self::Doltlite),
            Delete => self != Self::Cli,
            Schema => !self.is_peer(),
        }
    }
}

/// One corpus on one kind of server, through one interface. A peer's mode is `Embedded`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Case {
    pub shape: Shape,
    pub size: u64,
    pub mode: Mode,
    pub via: Via,
}

impl Case {
    pub fn embedded((shape, size): (Shape, u64), via: Via) -> Self {
        Self { shape, size, mode: Mode::Embedded, via }
    }
}
