//! SHA-256 digests, one type for each thing that the protocol hashes.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};

use crate::{ParseError, text_type};

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

pub(crate) fn is_lower_hex(digits: &[u8; 64]) -> bool {
    // No early exit, so that it compiles to a few vector instructions.
    digits.iter().fold(true, |all, byte| all & (byte.is_ascii_digit() | (b'a'..=b'f').contains(byte)))
}

fn decode(text: &str) -> Option<[u8; 32]> {
    let digits: &[u8; 64] = text.as_bytes().try_into().ok()?;
    const_hex::decode_to_array(digits).ok().filter(|_| is_lower_hex(digits))
}

macro_rules! digest {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub [u8; 32]);

        impl $name {
            pub fn of(bytes: &[u8]) -> Self {
                Self(sha256(bytes))
            }

            /// The 64 digits, without any prefix.
            pub fn hex(&self) -> const_hex::Buffer<32> {
                let mut digits = const_hex::Buffer::new();
                digits.format(&self.0);
                digits
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.hex().as_str())
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                let expected = concat!("a hash of the form ", $prefix, "<64 lowercase hex digits>");
                text.strip_prefix($prefix).and_then(decode).map(Self).ok_or_else(|| ParseError::new(text, expected))
            }
        }

        text_type!($name);
    };
}

digest!(/** The hash of a record's canonical form. */ RecordHash, "");
digest!(/** The hash of a leaf or an interior node. */ NodeHash, "");
digest!(/** The hash of a schema's canonical form. */ SchemaHash, "");
digest!(/** The hash of a file's bytes. */ FileHash, "");
digest!(/** The hash of a private set, salt included. */ Commitment, "");
digest!(/** The hash of a signed log entry. */ EntryHash, "");
digest!(/** The hash of a root. */ VersionHash, "ulv2:");
digest!(/** Random bytes, chosen once per collection, that keep a private set from being guessed. */ Salt, "");

/// Hashes a file that arrives in pieces.
#[derive(Default)]
pub struct FileHasher(Sha256);

impl FileHasher {
    pub fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    pub fn finish(self) -> FileHash {
        FileHash(self.0.finalize().into())
    }
}
