//! The scanner and the canonical form must agree with `serde_json` on any bytes.
#![no_main]

#[path = "../../crates/protocol/tests/protocol/naive.rs"]
mod naive;

libfuzzer_sys::fuzz_target!(|text: &[u8]| naive::assert_agrees(text));
