//! The protocol's storage layout over a store: keys, nodes, bodies, tree reads and verification.
//!
//! Everything read here is checked against its key, so errors are the store's own: missing or damaged.

pub mod body;
mod cursor;
pub mod gzip;
pub mod keys;
mod log;
mod objects;
pub mod read;
pub mod receive;
mod subtree;
pub mod task;
pub mod verify;

use std::sync::Arc;

pub use cursor::Leaves;
pub use objects::Snapshot;
pub use subtree::{Opened, Subtree};
use underlay_protocol::tree::Shape;
use underlay_store::Store;
pub use underlay_store::{Error, ErrorKind, Result};

/// A repository, or another area of the same store that holds trees in the same layout. Cheap to clone.
#[derive(Clone)]
pub struct Repository {
    store: Store,
    prefix: Arc<str>,
    shape: Shape,
}

impl Repository {
    pub fn new(store: Store) -> Self {
        Self::with_shape(store, Shape::V2)
    }

    /// A repository whose trees follow another boundary rule. Only tests want this.
    pub fn with_shape(store: Store, shape: Shape) -> Self {
        Self { store, prefix: "".into(), shape }
    }

    /// The area of this store under `prefix`. Out-of-line records are shared with the repository proper.
    pub fn area(&self, prefix: &str) -> Self {
        Self { prefix: prefix.into(), ..self.clone() }
    }

    pub fn is_same_area(&self, other: &Self) -> bool {
        self.prefix == other.prefix
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The store's key for a key of this area.
    pub fn key(&self, key: impl AsRef<str>) -> String {
        [&*self.prefix, key.as_ref()].concat()
    }
}
