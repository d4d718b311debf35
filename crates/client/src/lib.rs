//! Reads and publishes Underlay collections over HTTP.
//!
//! [`Collection::push`] takes files to a version. It sends only what changed, and refuses what would lose or
//! reveal data unless its options allow that.
//!
//! ```no_run
//! use underlay_client::{Client, CollectionUrl, Plain, Push};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let url: CollectionUrl = "http://127.0.0.1:4200/tate/artists".parse()?;
//! let client = Client::new(url.origin.clone())?.with_token(&std::env::var("UNDERLAY_TOKEN")?)?;
//! let artists = client.collection(&url.owner, &url.slug);
//!
//! let mut push = Push { inputs: vec!["artists.csv".into()], ..Push::default() };
//! push.read.plain = Some(Plain { slug: "Artist".parse()?, id: vec!["id".into()], private: false });
//! let pushed = artists.push(push).await?;
//! println!("{} added, {} updated", pushed.counts.added, pushed.counts.updated);
//!
//! let record = artists.record(Default::default(), &"Artist".parse()?, "10093").await?;
//! println!("{}", record.data);
//! # Ok(())
//! # }
//! ```

mod address;
mod collection;
mod download;
mod error;
mod event;
mod export;
mod hosting;
mod http;
mod infer;
mod input;
mod operations;
mod parallel;
mod problem;
mod push;
mod records;
mod recovery;
mod respell;
mod session;
mod versions;

pub use address::{Address, CollectionUrl, Origin};
pub use collection::Collection;
pub use download::Download;
pub use error::{Error, Guard, Result};
pub use event::{Event, Note, Observer, Stage};
pub use export::Exported;
pub use http::Client;
pub use input::{Decimal, Format, Plain, ReadOptions, TableOptions, TextEncoding, read_text};
pub use problem::{Cause, Place, Problem};
pub use push::{
    Allow, Changeset, Compression, Counts, Listing, Outcome, Prepared, Push, Pushed, Schemas, Transfer,
    infer_schemas,
};
pub use records::{RecordLines, Records};
pub use session::{Batch, Lines, Session};
pub use versions::{Finder, Versions};
