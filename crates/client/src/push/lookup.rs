//! The base's entries for just the input's keys, which spares a small update the whole manifest.

use std::collections::BTreeMap;

use tokio::runtime::Handle;
use underlay_protocol::TypeSlug;
use underlay_wire::{LookedUp, Lookup, MAX_LOOKUP_KEYS, RecordKey};

use super::{index::split_key, manifest::Listing, sort::Sorted};
use crate::{Error, Finder, Result};

/// Keeps a request of the longest ids far below a server's limit.
const REQUEST_KEY_BYTES: usize = 128 << 10;

pub(super) struct Matches {
    finder: Finder,
    /// The input's keys that have not been asked for.
    unasked: Sorted,
    page: std::vec::IntoIter<Listing>,
    /// How many public records the base has, for each type asked about so far.
    pub public_counts: BTreeMap<TypeSlug, u64>,
}

impl Matches {
    /// Blocks. None if the server lacks this extension, whichever way it shows that.
    pub fn fetch(finder: Finder, unasked: Sorted) -> Result<Option<Self>> {
        let mut matches =
            Self { finder, unasked, page: Vec::new().into_iter(), public_counts: BTreeMap::new() };
        match matches.ask() {
            Err(Error::Refused(_) | Error::Unsound(_)) => Ok(None),
            asked => asked.map(|()| Some(matches)),
        }
    }

    /// Blocks until the server has sent it.
    pub fn next(&mut self) -> Result<Option<Listing>> {
        while self.page.len() == 0 && self.unasked.peek().is_some() {
            self.ask()?;
        }
        Ok(self.page.next())
    }

    fn ask(&mut self) -> Result<()> {
        let (mut keys, mut bytes) = (Vec::<RecordKey>::new(), 0);
        while let Some((key, _)) = self.unasked.peek() {
            let split = split_key(key);
            // An input may repeat a key, which must not be asked for again in the next request.
            if keys.last().is_none_or(|last| (&*last.slug, &*last.id) != (split.slug, split.id)) {
                if keys.len() == MAX_LOOKUP_KEYS || bytes > REQUEST_KEY_BYTES {
                    break;
                }
                keys.push(RecordKey { slug: split.slug.into(), id: split.id.into() });
                bytes += key.len();
            }
            self.unasked.advance().map_err(Error::scratch)?;
        }
        let LookedUp { records, public_counts } =
            Handle::current().block_on((self.finder)(Lookup { keys: keys.clone() }))?;
        let mut asked = keys.iter();
        if !records.iter().all(|record| asked.any(|key| key.id == record.id && key.slug == record.slug)) {
            return Err(Error::unsound("a lookup gives records that were not asked for"));
        }
        let page =
            records.iter().map(|found| Listing::new(&found.slug, &found.id, found.hash, found.private));
        self.page = Vec::from_iter(page).into_iter();
        self.public_counts.extend(public_counts);
        Ok(())
    }
}
