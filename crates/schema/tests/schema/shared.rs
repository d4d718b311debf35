//! The public vectors and suites, and every place where the protocol departs from them.

#[path = "../../../protocol/tests/protocol/shared/folder.rs"]
mod folder;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use underlay_protocol::{TypeSlug, json::Rules};
use underlay_schema::Schema;

use self::folder::{files, list, read, section};
use crate::{compile, messages_for_text};

/// The rule that explains some differences, and each as `file`, `file | group` or `file | group | case`.
/// A final ` !` narrows an entry to the cases that the suite calls invalid. Every case covered must differ.
type Differences = &'static [(&'static str, &'static [&'static str])];

const DRAFT7: Differences = &[
    ("a schema is one JSON object", &["boolean_schema.json"]),
    ("nothing is ever fetched", &["refRemote.json", "optional/cross-draft.json"]),
    (
        "keywords beside $ref apply",
        &[
            "ref.json | ref overrides any sibling keywords | ref valid, maxItems ignored",
            "ref.json | $ref prevents a sibling $id from changing the base uri",
        ],
    ),
    ("the content keywords only annotate", &["optional/content.json !"]),
    (
        "only the listed formats are asserted",
        &[
            "optional/format/idn-email.json !",
            "optional/format/idn-hostname.json !",
            "optional/format/iri.json !",
            "optional/format/iri-reference.json !",
        ],
    ),
    (
        "a regex compiles without the u flag",
        &["optional/format/ecmascript-regex.json | \\a is not an ECMA 262 control escape"],
    ),
    (
        "a hostname may end with a dot, and its labels are not decoded",
        &[
            "optional/format/hostname.json | validation of host names | trailing dot",
            "optional/format/hostname.json | validation of A-label (punycode) host names !",
        ],
    ),
    (
        "a template has no dotted names or apostrophes",
        &[
            "optional/format/uri-template.json | format: uri-template | a dotted variable name is valid",
            "optional/format/uri-template.json | format: uri-template | an apostrophe in a literal is valid",
        ],
    ),
    (
        "formats have the verdicts of ajv-formats",
        &[
            "optional/format/date-time.json | validation of date-time strings | a numeric offset without minutes is invalid",
            "optional/format/date-time.json | validation of date-time strings | hour 24 is invalid even with a leap second",
            "optional/format/date-time.json | validation of date-time strings | a second fraction of fifteen nines is valid",
            "optional/format/uri-reference.json | validation of URI References | a double quote in a path",
            "optional/format/uri-reference.json | validation of URI References | square brackets outside an authority",
            "optional/format/uri-reference.json | validation of URI References | a non-numeric port in a network-path reference",
            "optional/format/uri-reference.json | validation of URI References | more than one at-sign in the authority",
            "optional/format/uri-reference.json | validation of URI References | a leading zero in the IPv4 part of an IPv6 literal",
            "optional/format/uri-reference.json | validation of URI References | a colon in the first segment of a relative-path reference",
            "optional/format/uri-template.json | format: uri-template | a delete character in a literal is invalid",
            "optional/format/uri.json | validation of URIs | non-numeric port is invalid",
            "optional/format/uri.json | validation of URIs | leading zero in an embedded IPv4 address is invalid",
            "optional/format/uri.json | validation of URIs | square brackets are not allowed in a path segment",
        ],
    ),
];

const AJV_FORMATS: Differences = &[(
    "format applies only to strings",
    &[
        "format.json | validation of int32 | 256.1 fails",
        "format.json | validation of int32 | -(2**31) - 1 fails",
        "format.json | validation of int32 | 2**31 fails",
        "format.json | validation of int64 | float fails",
    ],
)];

/// Each case of a suite, with the suite's verdict and ours. A refused schema gives none.
fn run(suite: &str) -> Vec<(String, bool, Option<bool>)> {
    let mut outcomes = Vec::new();
    for file in files(suite).into_iter().filter(|file| file.ends_with(".json")) {
        let groups: Value = serde_json::from_str(&read(&format!("{suite}/{file}"))).expect("a suite is JSON");
        for group in list(&groups) {
            // Stored rules let the suite's big integers in, as binary64.
            let schema = Schema::compile(&group["schema"].to_string(), Rules::Stored);
            for case in list(&group["tests"]) {
                let data = case["data"].to_string();
                let verdict = schema.as_ref().map(|schema| messages_for_text(schema, &data).is_empty());
                let [group, name] =
                    [group, case].map(|part| part["description"].as_str().unwrap_or_default());
                outcomes.push((format!("{file} | {group} | {name}"), case["valid"] == true, verdict.ok()));
            }
        }
    }
    outcomes
}

fn assert_differs_only_in(suite: &str, at_least: usize, differences: Differences) {
    let outcomes = run(suite);
    assert!(outcomes.len() >= at_least, "only {} cases were found", outcomes.len());
    let mut unused: BTreeSet<_> =
        differences.iter().flat_map(|(_, entries)| entries.iter().copied()).collect();
    let entries = unused.clone();
    let mut surprises = Vec::new();
    for (case, valid, verdict) in outcomes {
        let agrees = verdict == Some(valid);
        let entry = entries.iter().find(|&&entry| {
            let scope = entry.strip_suffix(" !").filter(|_| !valid).unwrap_or(entry);
            case == scope || case.starts_with(&format!("{scope} | "))
        });
        unused.retain(|unused| Some(unused) != entry);
        if agrees == entry.is_some() {
            surprises.push(format!("{}: {case}", if agrees { "listed, but agrees" } else { "differs" }));
        }
    }
    assert!(surprises.is_empty() && unused.is_empty(), "{}\nno such case: {unused:?}", surprises.join("\n"));
}

#[test]
#[ignore = "needs the shared test data"]
fn the_draft7_suite() {
    assert_differs_only_in("json-schema-draft7", 1000, DRAFT7);
}

#[test]
#[ignore = "needs the shared test data"]
fn the_ajv_formats_suite() {
    assert_differs_only_in("ajv-formats", 100, AJV_FORMATS);
}

#[test]
#[ignore = "needs the shared test data"]
fn schema_rules() {
    for case in list(&section("schemaRules")) {
        let slug = serde_json::from_value::<TypeSlug>(case["slug"].clone());
        assert_eq!(slug.is_ok() && compile(&case["schema"]).is_ok(), case["ok"], "{case}");
    }
}

#[test]
#[ignore = "needs the shared test data"]
fn schema_hashes() {
    for case in list(&section("schemaHashes")) {
        assert_eq!(json!(compile(&case["schema"]).unwrap().hash()), case["hash"]);
    }
}
