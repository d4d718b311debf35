//! Whatever is done to a pack, it is either refused with no root written, or gives the right records.
#![no_main]

mod version;

use std::sync::LazyLock;

use underlay_protocol::{NodeHash, VersionHash};
use underlay_repository::gzip::deflate;
use version::{Objects, append, objects, pointer, receive, records};

static SOUND: LazyLock<(VersionHash, Objects)> =
    LazyLock::new(|| objects(deflate(records().map(|record| pointer(&record) + "\n").concat().as_bytes())));

// Hashes, checksums and gzip are supplied, since mutation would seldom find them.
libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u8, u8, &[u8])>)| {
    let ((version, sound), mut pack) = (&*SOUND, Vec::new());
    for (at, (key, content)) in sound.iter().enumerate() {
        let mut content = Some(content.clone());
        for &(_, edit, bytes) in
            input.1.iter().take(16).filter(|(place, ..)| usize::from(*place) % sound.len() == at)
        {
            let (hash, (other_key, other)) = (NodeHash::of(bytes), &sound[bytes.len() % sound.len()]);
            match edit % 10 {
                0 => content = None,
                1 => content = Some(bytes.into()),
                2 => content.iter_mut().flatten().rev().zip(bytes).for_each(|(byte, mask)| *byte ^= mask),
                3 => pack.extend(bytes),
                4 => append(&mut pack, b'x', b"pax", bytes),
                5 => append(&mut pack, edit / 10 + b'0', bytes, bytes),
                6 => append(&mut pack, b'0', other_key.as_bytes(), other),
                7 => append(&mut pack, b'0', format!("nodes/{hash}").as_bytes(), &deflate(bytes)),
                8 => append(&mut pack, b'0', format!("schemas/{hash}.json").as_bytes(), bytes),
                _ => append(&mut pack, b'0', format!("private/{hash}.json").as_bytes(), bytes),
            }
        }
        content.into_iter().for_each(|content| append(&mut pack, b'0', key.as_bytes(), &content));
    }
    assert!(receive(*version, pack, 7 + 16 * usize::from(input.0)) || !input.1.is_empty());
});
