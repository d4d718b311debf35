//! The names of things: types, record ids, owners and collections.

use std::{borrow::Borrow, fmt, str::FromStr};

use crate::{ParseError, text_type, uuid_type};

pub const MAX_ID_BYTES: usize = 1024;

#[inline]
pub(crate) fn is_record_id(id: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len())
}

#[inline]
pub(crate) fn is_type_slug(slug: &str) -> bool {
    (1..=128).contains(&slug.len())
        && !slug.starts_with('.')
        && !slug.bytes().any(|byte| byte.is_ascii_control() || byte == b'/' || byte == b'\\')
}

fn is_handle(handle: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit());
    handle.len() <= 64 && handle.split('-').all(is_word)
}

fn is_collection_slug(slug: &str) -> bool {
    (1..=128).contains(&slug.len())
        && slug.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $valid:ident, $expected:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                if $valid(text) { Ok(Self(text.to_owned())) } else { Err(ParseError::new(text, $expected)) }
            }
        }

        text_type!($name);
    };
}

name!(
    /// The name of a record type.
    TypeSlug,
    is_type_slug,
    "a type: 1 to 128 bytes, not starting with a dot, without slashes or control characters"
);
name!(
    /// An owner's name in URLs.
    Handle,
    is_handle,
    "an owner handle: up to 64 lowercase letters and digits, with single hyphens between them"
);
name!(
    /// A collection's name in URLs.
    CollectionSlug,
    is_collection_slug,
    "a collection slug: 1 to 128 letters, digits, hyphens and underscores"
);
uuid_type!(/** A collection's permanent identity. */ CollectionId, "a collection id");
