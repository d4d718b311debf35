//! Fetching the entries that a clone lacks, and checking all of them before any version is taken.

use std::{
    fs::File,
    io::{BufReader, BufWriter, Seek},
};

use underlay_client::Collection;
use underlay_protocol::{
    CollectionInfo,
    log::{Entry, Head, LogError},
};
use underlay_repository::verify::check_successor;

use crate::{
    Distrust, Error, Local, Result,
    trust::{Trust, invalid},
};

/// The checked rest of a log.
pub(crate) struct Fetched {
    pub info: CollectionInfo,
    pub count: u64,
    /// The entries wait here, since a log may be of any length.
    spool: File,
}

fn scratch(error: impl Into<std::io::Error>) -> Error {
    underlay_client::Error::scratch(error.into()).into()
}

impl Fetched {
    pub fn entries(self) -> impl Iterator<Item = Result<Entry>> + Send {
        let entries = serde_json::Deserializer::from_reader(BufReader::new(self.spool)).into_iter();
        entries.map(|entry| entry.map_err(scratch))
    }
}

/// `collection.json`, which a server need not give before the first version.
pub(crate) async fn describe(
    collection: &Collection,
    given: Option<CollectionInfo>,
) -> Result<CollectionInfo> {
    if let Some(info) = given {
        return Ok(info);
    }
    let underlay_wire::Collection { id, owner, slug, name, description, visibility, .. } =
        collection.describe().await?;
    Ok(CollectionInfo { id, owner, slug, name, description, visibility, ark: None, keys: Vec::new() })
}

pub(crate) async fn fetch(
    collection: &Collection,
    local: Option<&Local>,
    trust: &mut Trust,
) -> Result<Fetched> {
    let mut before = match local {
        Some(local) => local.head().await?,
        None => None,
    };
    let ours = before.as_ref().map(Entry::head);
    let seq_of = |head: Option<Head>| head.map_or(0, |head| head.seq);
    let (mut last, mut id) = (ours, local.map(|local| local.state.id));
    let mut spool = BufWriter::new(tempfile::tempfile().map_err(scratch)?);
    loop {
        let (after, page) = (seq_of(last), collection.log_page(seq_of(last)).await?);
        let info = describe(collection, page.collection).await?;
        let id = *id.get_or_insert(info.id);
        if id != info.id {
            return Err(Distrust::OtherCollection { ours: id, theirs: info.id }.into());
        }
        let follows = match page.entries.first() {
            Some(next) if seq_of(page.head) > after => {
                next.seq != after + 1 || next.prev == last.map(|last| last.entry_hash)
            }
            _ => seq_of(page.head) > after || page.head == last,
        };
        if let Some(local) = local.filter(|_| !follows && last == ours) {
            return Err(parting(collection, local, after, page.head).await?.into());
        }
        // A page may run on past the head that came with it.
        for entry in page.entries.iter().take(seq_of(page.head).saturating_sub(after) as usize) {
            match entry.verify(id, last.as_ref(), &[]) {
                Ok(()) | Err(LogError::UnknownKey(_)) => trust.check(entry, &info.keys)?,
                Err(error) => return Err(invalid(entry, error).into()),
            }
            check_successor(entry, before.replace(entry.clone()).as_ref())
                .map_err(|problem| Distrust::Invalid(format!("entry {}: {problem}", entry.seq)))?;
            serde_json::to_writer(&mut spool, entry).map_err(scratch)?;
            last = Some(entry.head());
        }
        if last == page.head {
            let mut spool = spool.into_inner().map_err(scratch)?;
            spool.rewind().map_err(scratch)?;
            return Ok(Fetched { info, count: seq_of(last) - seq_of(ours), spool });
        }
        if seq_of(last) >= seq_of(page.head) {
            return Err(Distrust::Invalid("the head does not name the last entry".into()).into());
        }
        if seq_of(last) == after {
            return Err(Distrust::Invalid(format!("entry {} is missing", after + 1)).into());
        }
    }
}

/// Says how a log that does not continue ours differs from it.
async fn parting(collection: &Collection, local: &Local, ours: u64, head: Option<Head>) -> Result<Distrust> {
    let theirs = head.map_or(0, |head| head.seq);
    // Entries chain, so the logs agree up to some entry and never after it.
    let (mut same, mut limit) = (0, ours.min(theirs));
    while same < limit {
        let seq = same + (limit - same).div_ceil(2);
        let here = local.repository.read_entry(local.state.id, seq).await?;
        if collection.log_page(seq - 1).await?.entries.first() == Some(&here) {
            same = seq;
        } else {
            limit = seq - 1;
        }
    }
    Ok(if same < ours.min(theirs) {
        Distrust::Forked { seq: same + 1 }
    } else if theirs < ours {
        Distrust::WentBack { ours, theirs }
    } else if theirs == ours {
        Distrust::Invalid("the head does not name the last entry".into())
    } else {
        Distrust::Invalid(format!("entry {}: {}", ours + 1, LogError::BrokenChain))
    })
}
