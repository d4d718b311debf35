//! A body is accepted only if a plain gzip reader finds the leaf's lines in it, whatever its index says.
#![no_main]

mod version;

use std::{io::Read, sync::LazyLock};

use underlay_protocol::VersionHash;
use underlay_repository::gzip::deflate;
use version::{Objects, append, objects, pointer, receive, records};

static SOUND: LazyLock<(VersionHash, Objects)> = LazyLock::new(|| objects(Vec::new()));

/// Our own index, true but for the counts of lines, which are given.
fn indexed(members: &[Vec<u8>], lines: &[u8]) -> Vec<u8> {
    let row =
        |(member, lines): (&Vec<u8>, &u8)| [&(member.len() as u32).to_le_bytes()[..], &[*lines, 0]].concat();
    let (rows, body): (Vec<u8>, _) = (members.iter().zip(lines).flat_map(row).collect(), members.concat());
    let len = 2 + rows.len() as u16;
    [
        &[0x1f, 0x8b, 8, 4],
        &body[4..10],
        &(len + 4).to_le_bytes(),
        b"UL",
        &len.to_le_bytes(),
        &[1, 1],
        &rows,
        &body[10..],
    ]
    .concat()
}

// The text is the right one, with each record inline or not, after some changes. It is cut into members, perhaps
// indexed, and changed again.
libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u8, u8)>, Vec<u8>, Vec<u8>, Vec<(u8, u8)>, &[u8])| {
    let (pointers, text_changes, cuts, index, changes, tail) = input;
    let change = |bytes: &mut Vec<u8>, changes: &[(u8, u8)]| {
        let len = bytes.len();
        changes.iter().for_each(|&(at, mask)| bytes[usize::from(at) % len] ^= mask);
    };
    let line = |(at, record): (usize, &String)| if pointers >> at & 1 == 0 { pointer(record) } else { record.clone() } + "\n";
    let records = records();
    let mut text = String::from_iter(records.iter().enumerate().map(line)).into_bytes();
    change(&mut text, &text_changes);
    let mut members = Vec::from_iter(
        cuts.iter().take(8).map(|len| deflate(text.drain(..usize::from(*len).min(text.len())).as_slice())),
    );
    members.push(deflate(&text));
    let mut body = if index.is_empty() { members.concat() } else { indexed(&members, &index) };
    change(&mut body, &changes);
    body.extend(tail);

    let (mut pack, mut plain) = (Vec::new(), String::new());
    for (key, content) in &SOUND.1 {
        append(&mut pack, b'0', key.as_bytes(), if key.starts_with("bodies/") { &body } else { content });
    }
    let is_right = flate2::bufread::MultiGzDecoder::new(&body[..]).read_to_string(&mut plain).is_ok()
        && plain.split_inclusive('\n').count() == records.len()
        && plain.split_inclusive('\n').zip(&records).all(|(line, record)| {
            line.strip_suffix('\n').is_some_and(|line| line == record || line == pointer(record))
        });
    let is_accepted = receive(SOUND.0, pack, 4096);
    assert!(is_right || !is_accepted, "a wrong body was accepted");
    assert!(is_accepted || !is_right || !index.is_empty() || !changes.is_empty(), "a right body was refused");
});
