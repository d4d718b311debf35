//! Names a place in a JSON text, in a bounded number of characters.

use std::fmt::Display;

use underlay_protocol::json::Value;

use crate::SchemaError;

const MAX_CHARS: usize = 200;

/// `text`, cut short if it is long.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The JSON pointer from `root` to `target`, which may also be a member's name.
///
/// Finding it afterwards spares valid records the cost of tracking a path.
pub(crate) fn pointer(root: Value<'_>, target: Value<'_>) -> String {
    let target = target.position();
    let (mut at, mut path) = (root, String::new());
    while at.position() < target {
        // Positions follow the text, so the child that holds the target is the last to start at or before it.
        let member = at.named_members().filter(|(name, _)| name.position() <= target);
        let item = at.items().enumerate().take_while(|(_, item)| item.position() <= target);
        let (segment, child) = match (member.max_by_key(|(name, _)| name.position()), item.last()) {
            (Some((name, value)), _) => (excerpt(name.as_str().unwrap_or_default()), value),
            (_, Some((index, item))) => (index.to_string(), item),
            _ => break,
        };
        path = path + "/" + &segment.replace('~', "~0").replace('/', "~1");
        at = child;
    }
    if path.is_empty() { "(root)".into() } else { excerpt(&path) }
}

/// Refuses the schema `root` because of its part `at`.
pub(crate) fn refusal(root: Value<'_>, at: Value<'_>, cause: impl Display) -> SchemaError {
    SchemaError::Rule { place: pointer(root, at), cause: cause.to_string() }
}
