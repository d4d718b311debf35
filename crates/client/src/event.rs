//! What long calls tell their caller along the way.

use std::{fmt, path::Path, sync::Arc, time::Duration};

use underlay_protocol::TypeSlug;
use underlay_wire::Progress;

use crate::{Counts, Error, Place, Problem};

/// A stretch of work. Its total and its advances are in bytes or in items, as [`Stage::counts_bytes`] says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Reading tables to settle the type of each column.
    Surveying,
    Checking,
    Comparing,
    /// Finding the files that records refer to.
    Locating,
    Uploading,
    UploadingFiles,
    /// Checking and sorting the lines of a commit in a clone.
    Sorting,
    Committing,
    Downloading,
    /// Sending a copy's versions to be imported.
    Staging,
    /// Receiving the versions that a clone lacks.
    Pulling,
}

impl Stage {
    pub fn counts_bytes(self) -> bool {
        matches!(self, Self::Surveying | Self::Checking | Self::UploadingFiles)
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    Started {
        stage: Stage,
        total: u64,
    },
    Advanced(u64),
    /// How many bytes a pull has received so far.
    Received(u64),
    Problem(&'a Problem),
    Note(Note<'a>),
    /// The comparison with the server is over.
    Compared(&'a Counts),
    /// The server's latest word on the commit.
    Building(&'a Progress),
}

/// Something that the publisher should know, and that stops nothing.
#[derive(Debug, Clone, Copy)]
pub enum Note<'a> {
    SkippedFile(&'a Path),
    /// A table's header is here, and what stands above it is not read.
    SkippedTitle(&'a Place),
    /// A column of mostly numbers is text because of this cell.
    TextColumn {
        column: &'a str,
        place: &'a Place,
        cell: &'a str,
    },
    InferredSchema(&'a TypeSlug),
    AddedFields(&'a TypeSlug),
    CreatedCollection {
        public: bool,
    },
    /// The collection was to be created public, but it exists and is private.
    StaysPrivate,
    Resumed,
    /// An unfinished session was given up, because the input, the options or the collection changed.
    Restarted,
    NotResumable(&'a Error),
    Retrying {
        error: &'a Error,
        after: Duration,
    },
}

/// Receives events, on any thread. The default drops them.
#[derive(Clone)]
pub struct Observer(Arc<dyn Fn(Event<'_>) + Send + Sync>);

impl Observer {
    pub fn new(receive: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self(Arc::new(receive))
    }

    pub fn tell(&self, event: Event<'_>) {
        (self.0)(event);
    }

    pub fn note(&self, note: Note<'_>) {
        self.tell(Event::Note(note));
    }

    pub fn start(&self, stage: Stage, total: u64) {
        self.tell(Event::Started { stage, total });
    }

    pub fn advance(&self, by: u64) {
        self.tell(Event::Advanced(by));
    }
}

impl Default for Observer {
    fn default() -> Self {
        Self::new(|_| ())
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}
