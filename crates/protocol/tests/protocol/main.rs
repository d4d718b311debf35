//! The protocol crate, tested through its public interface.

mod canonical;
mod input;
mod log;
mod naive;
mod shared;
mod trees;
mod versions;

use underlay_protocol::{
    InputError,
    json::{Rules, Tape},
    record::Record,
};

/// The canonical record of a pushed line.
fn canonical_record(line: impl AsRef<[u8]>) -> Result<String, InputError> {
    let mut canonical = String::new();
    Record::parse(&mut Tape::default(), line.as_ref(), Rules::Pushed)?.write_canonical(&mut canonical)?;
    Ok(canonical)
}

/// `text` with a few bytes replaced, added or removed.
fn mutated(rng: &mut fastrand::Rng, text: &str) -> Vec<u8> {
    const BYTES: &[u8] = b"\"\\[]{},:0189aAeuf.-+ \n\x00\xc3\xff";
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..3) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..3));
        bytes.splice(start..end, rng.bool().then(|| BYTES[rng.usize(..BYTES.len())]));
    }
    bytes
}
