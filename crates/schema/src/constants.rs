//! Equality of JSON values, for `const`, `enum` and `uniqueItems`. Equal values have one canonical form.

use std::ops::Range;

use underlay_protocol::json::{Kind, Value};

use crate::{
    budget::{Halt, Meter},
    names::Names,
    node::Types,
    place::excerpt,
};

/// Scratch space for canonical forms.
#[derive(Default)]
pub(crate) struct Spellings {
    text: String,
    items: Vec<Range<u32>>,
}

impl Spellings {
    /// Whether two items of `array` are equal.
    pub fn has_duplicates(&mut self, array: Value<'_>, meter: &mut Meter) -> Result<bool, Halt> {
        let count = array.items().len();
        if count < 2 {
            return Ok(false);
        }
        meter.spend(array.text_len() + count * count.ilog2() as usize)?;
        let Self { text, items } = self;
        text.clear();
        items.clear();
        for item in array.items() {
            let start = text.len() as u32;
            item.write_canonical(text);
            items.push(start..text.len() as u32);
        }
        let spelling = |item: &Range<u32>| &text.as_bytes()[item.start as usize..item.end as usize];
        items.sort_unstable_by_key(spelling);
        Ok(items.windows(2).any(|pair| spelling(&pair[0]) == spelling(&pair[1])))
    }
}

/// The values that an `enum` or a `const` allows.
pub(crate) struct Constants {
    types: Types,
    strings: Names<()>,
    /// Everything else, by canonical form.
    others: Names<()>,
    /// The keyword's value, for messages.
    pub shown: String,
}

impl Constants {
    pub fn new<'a>(keyword: Value<'a>, values: impl Iterator<Item = Value<'a>> + Clone) -> Self {
        let others = values.clone().filter(|value| value.kind() != Kind::String);
        Self {
            types: values.clone().map(|value| Types::of(value.kind())).collect(),
            strings: values.filter_map(|value| Some((value.as_str()?, ()))).collect(),
            others: others.map(|value| (value.to_canonical(), ())).collect(),
            shown: excerpt(&keyword.to_canonical()),
        }
    }

    #[inline]
    pub fn hold(&self, value: Value<'_>, scratch: &mut Spellings, meter: &mut Meter) -> Result<bool, Halt> {
        if !self.types.has(Types::of(value.kind())) {
            return Ok(false);
        }
        if let Some(string) = value.as_str() {
            meter.spend(string.len() / 8)?;
            return Ok(self.strings.get(string).is_some());
        }
        meter.spend(value.text_len())?;
        scratch.text.clear();
        value.write_canonical(&mut scratch.text);
        Ok(self.others.get(&scratch.text).is_some())
    }
}
