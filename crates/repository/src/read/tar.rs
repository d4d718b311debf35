//! Writing a POSIX tar as a stream.

use bytes::Bytes;
use futures::{StreamExt, stream};
use tar::{EntryType, Header};
use underlay_store::ByteStream;

use crate::{Error, body::exactly};

const BLOCK: usize = 512;
static ZEROS: [u8; 2 * BLOCK] = [0; 2 * BLOCK];
const MAX_NAME_BYTES: usize = 100;
/// The most that eleven octal digits hold.
const MAX_SIZE: u64 = (1 << 33) - 1;

fn padding(size: u64) -> &'static [u8] {
    &ZEROS[..(size.next_multiple_of(BLOCK as u64) - size) as usize]
}

fn block(kind: EntryType, name: &str, size: u64, seconds: u64) -> Header {
    let mut header = Header::new_ustar();
    let name = &name.as_bytes()[..name.floor_char_boundary(MAX_NAME_BYTES)];
    header.as_old_mut().name[..name.len()].copy_from_slice(name);
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(seconds);
    header.set_cksum();
    header
}

/// A PAX record starts with its own length, those digits included.
fn pax_record(key: &str, value: &str) -> String {
    let rest = format!(" {key}={value}\n");
    let digits = (rest.len() + rest.len().to_string().len()).to_string().len();
    format!("{}{rest}", rest.len() + digits)
}

fn header(name: &str, size: u64, seconds: u64) -> Vec<u8> {
    let mut records = String::new();
    if name.len() > MAX_NAME_BYTES || !name.is_ascii() {
        records += &pax_record("path", name);
    }
    if size > MAX_SIZE {
        records += &pax_record("size", &size.to_string());
    }
    let mut out = Vec::new();
    if !records.is_empty() {
        out.extend_from_slice(
            block(EntryType::XHeader, "PaxHeader", records.len() as u64, seconds).as_bytes(),
        );
        out.extend_from_slice(records.as_bytes());
        out.extend_from_slice(padding(records.len() as u64));
    }
    out.extend_from_slice(block(EntryType::Regular, name, size, seconds).as_bytes());
    out
}

/// A file, last changed at `seconds` since the Unix epoch. The stream fails if the content has another size.
pub fn streamed_file(name: &str, size: u64, seconds: u64, content: ByteStream) -> ByteStream {
    let head = stream::iter([Ok::<_, Error>(header(name, size, seconds).into())]);
    head.chain(exactly(name, size, content)).chain(stream::iter([Ok(padding(size).into())])).boxed()
}

pub fn file(name: &str, seconds: u64, content: Bytes) -> ByteStream {
    streamed_file(name, content.len() as u64, seconds, stream::iter([Ok(content)]).boxed())
}

/// What ends an archive.
pub fn end() -> ByteStream {
    stream::iter([Ok(Bytes::from_static(&ZEROS))]).boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_and_size_reads_back() {
        let names = (90..130).map(|len| "x".repeat(len)).chain(["é 🦀 =".repeat(20), "é".into()]);
        for (name, size) in names.zip([0, MAX_SIZE, MAX_SIZE + 1].into_iter().cycle()) {
            let bytes = header(&name, size, 7);
            let mut archive = tar::Archive::new(&bytes[..]);
            let entry = archive.entries().unwrap().next().unwrap().unwrap();
            assert_eq!(entry.path_bytes(), name.as_bytes());
            assert_eq!(entry.size(), size);
        }
    }
}
