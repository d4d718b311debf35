//! The Unicode data that patterns use: property escapes, identifier characters and case folding.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// Sorted, disjoint, inclusive ranges of code points.
pub(super) type Ranges = [(u32, u32)];

pub(super) fn holds(ranges: &Ranges, point: u32) -> bool {
    ranges.get(ranges.partition_point(|&(_, last)| last < point)).is_some_and(|&(first, _)| first <= point)
}

/// The code points of `\p{name}`, if ECMAScript knows that exact spelling.
pub(super) fn lookup(name: &str) -> Option<Arc<Ranges>> {
    // Only valid names are kept, and there is a fixed number of those.
    static KNOWN: Mutex<BTreeMap<String, Arc<Ranges>>> = Mutex::new(BTreeMap::new());
    if let Some(ranges) = KNOWN.lock().get(name) {
        return Some(Arc::clone(ranges));
    }
    // `regress` knows the spellings but hides its tables; `regex_syntax` shows its tables but takes any spelling.
    let escape = format!("\\p{{{name}}}");
    let exact = regress::Regex::with_flags(&escape, "u").ok()?;
    let ranges: Arc<Ranges> = match regex_syntax::parse(&escape).map(|parsed| parsed.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => {
            class.iter().map(|range| (range.start().into(), range.end().into())).collect()
        }
        _ => probe(&exact),
    };
    KNOWN.lock().insert(name.to_owned(), Arc::clone(&ranges));
    Some(ranges)
}

/// Tries every character, for the few properties that `regex_syntax` has no table for.
fn probe(property: &regress::Regex) -> Arc<Ranges> {
    static EVERY: LazyLock<String> = LazyLock::new(|| ('\0'..=char::MAX).collect());
    let found = property.find_iter(&EVERY).flat_map(|found| EVERY[found.range()].chars());
    let points: Vec<u32> = found.map(u32::from).collect();
    points.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect()
}

/// Whether a group's name may hold this code point.
pub(super) fn is_identifier(point: u32, is_first: bool) -> bool {
    static START: LazyLock<Option<Arc<Ranges>>> = LazyLock::new(|| lookup("ID_Start"));
    static CONTINUE: LazyLock<Option<Arc<Ranges>>> = LazyLock::new(|| lookup("ID_Continue"));
    let table = if is_first { &START } else { &CONTINUE };
    matches!(point, 0x24 | 0x5f)
        || !is_first && matches!(point, 0x200c | 0x200d)
        || table.as_ref().is_some_and(|ranges| holds(ranges, point))
}

/// Whether `test` accepts `character` in any of its cases.
pub(super) fn in_any_case(character: char, test: impl Fn(char) -> bool) -> bool {
    test(character) || {
        let mut cases = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
        cases.case_fold_simple();
        cases.iter().flat_map(|range| range.start()..=range.end()).any(test)
    }
}
