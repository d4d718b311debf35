//! JSON as the protocol reads and writes it: the text rules, and RFC 8785 canonical form.

mod canonical;
mod faults;
mod order;
mod scan;
mod search;
mod strings;
mod tape;

pub use canonical::{canonicalize, to_canonical, write_string};
pub(crate) use search::next_special;
pub use tape::{Items, Kind, Members, Rules, Tape, Value};
