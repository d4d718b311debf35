//! RFC 8785: the one spelling of each value.

use serde::Serialize;

use super::{Kind, Rules, Tape, Value, search::next_special};
use crate::InputError;

/// Appends `string` as a canonical JSON string.
#[inline]
pub fn write_string(string: &str, out: &mut String) {
    out.push('"');
    let mut at = 0;
    loop {
        let special = next_special(string.as_bytes(), at);
        out.push_str(&string[at..special]);
        match string.as_bytes().get(special) {
            None => break,
            Some(b'"') => out.push_str("\\\""),
            Some(b'\\') => out.push_str("\\\\"),
            Some(0x08) => out.push_str("\\b"),
            Some(b'\t') => out.push_str("\\t"),
            Some(b'\n') => out.push_str("\\n"),
            Some(0x0c) => out.push_str("\\f"),
            Some(b'\r') => out.push_str("\\r"),
            Some(&control) => {
                out.push_str("\\u00");
                out.push_str(const_hex::Buffer::<1>::new().format(&[control]));
            }
        }
        at = special + 1;
    }
    out.push('"');
}

impl Value<'_> {
    /// Appends this value's canonical form.
    #[inline(always)]
    pub fn write_canonical(self, out: &mut String) {
        if self.is_verbatim() { out.push_str(self.source()) } else { self.respell(out) }
    }

    pub fn to_canonical(self) -> String {
        let mut out = String::new();
        self.write_canonical(&mut out);
        out
    }

    /// Appends the canonical form of an object with only the members whose names `keep` accepts.
    pub fn write_members(self, keep: impl Fn(&str) -> bool, out: &mut String) {
        self.write_object(|name| name.as_str().is_some_and(&keep), out);
    }

    #[inline(always)]
    fn write_object(self, keep: impl Fn(Value<'_>) -> bool, out: &mut String) {
        out.push('{');
        let mut members = self.members();
        let mut any = false;
        while let Some((name, value)) = members.next_pair() {
            if keep(name) {
                if std::mem::replace(&mut any, true) {
                    out.push(',');
                }
                if let Some(member) = name.source_through(value) {
                    out.push_str(member);
                } else {
                    name.write_canonical(out);
                    out.push(':');
                    value.write_canonical(out);
                }
            }
        }
        out.push('}');
    }

    fn respell(self, out: &mut String) {
        match self.kind() {
            Kind::Object => self.write_object(|_| true, out),
            Kind::Array => {
                out.push('[');
                for (index, item) in self.items().enumerate() {
                    if index > 0 {
                        out.push(',');
                    }
                    item.write_canonical(out);
                }
                out.push(']');
            }
            Kind::String => write_string(self.as_str().unwrap_or_default(), out),
            Kind::Number => {
                out.push_str(ryu_js::Buffer::new().format_finite(self.as_f64().unwrap_or_default()))
            }
            Kind::Null | Kind::Bool => out.push_str(self.source()),
        }
    }
}

/// The canonical form of a JSON text.
pub fn canonicalize(text: &[u8], rules: Rules) -> Result<String, InputError> {
    Ok(Tape::default().parse(text, rules)?.to_canonical())
}

/// The canonical form of one of the protocol's own objects.
pub fn to_canonical(value: &impl Serialize) -> String {
    let text = serde_json::to_vec(value).expect("protocol objects have string keys");
    canonicalize(&text, Rules::Stored).expect("protocol objects hold only checked JSON")
}
