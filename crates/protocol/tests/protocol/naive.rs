//! A second opinion on the scanner and the canonical form: `serde_json`, and RFC 8785 written plainly.

use serde_json::Value;
use underlay_protocol::{
    Code,
    json::{Rules, canonicalize},
};

pub fn jcs(value: &Value) -> String {
    match value {
        Value::Number(number) => ryu_js::Buffer::new().format(number.as_f64().expect("finite")).to_owned(),
        Value::Array(items) => format!("[{}]", items.iter().map(jcs).collect::<Vec<_>>().join(",")),
        Value::Object(members) => {
            let mut names: Vec<_> = members.keys().collect();
            names.sort_by_key(|name| name.encode_utf16().collect::<Vec<_>>());
            let member = |name: &String| format!("{}:{}", Value::from(name.as_str()), jcs(&members[name]));
            format!("{{{}}}", names.into_iter().map(member).collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

/// Panics unless the scanner gives `text` the verdict and the canonical form that the second opinion does.
pub fn assert_agrees(text: &[u8]) {
    let shown = String::from_utf8_lossy(text);
    let stored = canonicalize(text, Rules::Stored);
    match (&stored, serde_json::from_slice::<Value>(text)) {
        (Ok(ours), Ok(theirs)) => assert_eq!(*ours, jcs(&theirs), "{shown}"),
        (Ok(_), Err(error)) => panic!("accepted {shown}: {error}"),
        (Err(error), Ok(_)) => {
            assert!(matches!(error.code, Code::DuplicateKey | Code::TooDeep), "{shown}: {error}")
        }
        (Err(_), Err(_)) => {}
    }
    match canonicalize(text, Rules::Pushed) {
        Err(error) if matches!(error.code, Code::UnsafeInteger | Code::TooDeep) => {}
        pushed => assert_eq!(pushed.ok(), stored.ok(), "{shown}"),
    }
}
