//! JSON as the protocol reads and writes it: the text rules, and RFC 8785 canonical form.

mod canonical;
mod faults;
mod scan;
mod strings;
mod tape;

pub use canonical::{canonicalize, to_canonical, write_string};
pub(crate) use strings::next_special;
pub use tape::{Items, Kind, Members, Rules, Tape, Value};
