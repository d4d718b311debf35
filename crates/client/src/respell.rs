//! Spells stored JSON so that the input rules take it back.
//!
//! Canonical form writes `1e20` as twenty-one digits, which a push refuses as an unsafe integer.

use std::fmt::Write;

use serde_json::value::RawValue;
use underlay_protocol::json::{Kind, Rules, Tape, Value, write_string};

use crate::{Error, Result};

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

pub(crate) fn beyond_safe(value: Value<'_>) -> Option<f64> {
    value.as_f64().filter(|number| number.abs() > MAX_SAFE_INTEGER)
}

/// Appends the canonical form of `value`, except that large numbers have an exponent.
pub(crate) fn write_pushable(value: Value<'_>, out: &mut String) {
    let (open, close) = match (value.kind(), beyond_safe(value)) {
        (Kind::Object, _) => ('{', '}'),
        (Kind::Array, _) => ('[', ']'),
        (_, Some(number)) => return write!(out, "{number:e}").unwrap_or_default(),
        _ => return value.write_canonical(out),
    };
    out.push(open);
    let named = value.members().map(|(name, member)| (Some(name), member));
    for (index, (name, child)) in named.chain(value.items().map(|item| (None, item))).enumerate() {
        if index > 0 {
            out.push(',');
        }
        if let Some(name) = name {
            write_string(name, out);
            out.push(':');
        }
        write_pushable(child, out);
    }
    out.push(close);
}

/// A stored schema or metadata object, ready to send.
pub(crate) fn pushable(stored: &str) -> Result<Box<RawValue>> {
    let mut out = String::new();
    write_pushable(
        Tape::default().parse(stored.as_bytes(), Rules::Stored).map_err(Error::unsound)?,
        &mut out,
    );
    RawValue::from_string(out).map_err(Error::unsound)
}

#[cfg(test)]
mod tests {
    use underlay_protocol::json::canonicalize;

    use super::*;

    #[test]
    fn large_numbers_come_back_to_the_same_canonical_form() {
        let stored = r#"{"a":[100000000000000000000,-9007199254740992,9007199254740991],"b":"100000000000000000000","c":1.5e+300}"#;
        assert!(canonicalize(stored.as_bytes(), Rules::Pushed).is_err());
        assert_eq!(canonicalize(pushable(stored).unwrap().get().as_bytes(), Rules::Pushed).unwrap(), stored);
    }
}
