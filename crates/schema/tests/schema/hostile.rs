//! Schemas and records made to stall or crash a validator, and large ordinary ones that no limit may refuse.

use serde_json::{Map, Value, json};
use underlay_protocol::json::{Rules, Tape};
use underlay_schema::Budget;

use crate::{accepts, compile, messages, messages_for_text};

const LARGE: usize = 8_000_000;

/// Runs `test` with three quarters of a 2 MiB stack, which leaves the rest for a caller's own frames.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(1536 << 10).spawn(test);
    thread.expect("the thread starts").join().expect("the test passes");
}

fn assert_halts(schema: &Value, data: &Value, cause: &str) {
    let found = messages(schema, data);
    assert!(found.last().is_some_and(|message| message.contains(cause)), "{found:?}");
}

/// `length` definitions, each made by `link` from a reference to the next, and then `last`.
fn chain(length: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let to = |index: usize| json!({"$ref": format!("#/$defs/{index}")});
    let links = (0..length).map(|index| link(to(index + 1))).chain([last]);
    let definitions: Map<_, _> = links.enumerate().map(|(index, link)| (index.to_string(), link)).collect();
    json!({"$defs": definitions, "$ref": "#/$defs/0"})
}

#[test]
fn catastrophic_patterns_get_their_verdict() {
    let run = "a".repeat(50_000);
    for pattern in
        ["^(a+)+$", "^(a|aa)*$", "^(?=a)(a*)*$", r"^(\w+\s?)*\b$", "^(.*a){12}$", "a*a*a*a*$(?<=a)"]
    {
        let schema = json!({"pattern": pattern, "patternProperties": {pattern: false}});
        assert!(accepts(&schema, &json!(run)), "{pattern}");
        assert!(!accepts(&schema, &json!(format!("{run}!"))), "{pattern}");
        assert!(accepts(&schema, &json!({format!("{run}!"): 1})), "{pattern}");
    }
}

#[test]
fn back_references_and_lookarounds_stop_at_a_limit_even_under_not() {
    assert_halts(&json!({"not": {"pattern": r"^(a+)+\1$"}}), &json!("a".repeat(60) + "!"), "budget");
    assert_halts(&json!({"pattern": "(?=.*(?=.*(?=.*b)))"}), &json!("a".repeat(2000)), "budget");
    assert_halts(&json!({"pattern": r"^(?:(a)\1)*$"}), &json!("a".repeat(2_000_000)), "too many choices");
}

#[test]
fn huge_counts_compile_and_match() {
    assert!(!accepts(&json!({"pattern": "((a{1000}){1000}){99999999999}"}), &json!("aaa")));
    assert!(accepts(&json!({"pattern": "^.{2,1000000}$"}), &json!("é".repeat(1_000_000))));
    assert!(!accepts(&json!({"pattern": "^.{2,1000000}$"}), &json!("a".repeat(1_000_001))));
    assert_halts(&json!({"pattern": "(?:(?:){999999}){999999}"}), &json!(""), "too many choices");
}

#[test]
fn thousands_of_costly_patterns_compile_and_match() {
    let patterns = (0..5000).map(|n| json!({"pattern": format!(r"^{n}:[\p{{L}}]*a.{{12,4000}}$")}));
    let schema = compile(&json!({"anyOf": patterns.collect::<Vec<_>>()})).unwrap();
    for (text, valid) in [("0:éa123456789012", true), ("4999:éa123456789012", true), ("4999:éa1", false)] {
        assert_eq!(messages_for_text(&schema, &json!(text).to_string()).is_empty(), valid, "{text}");
    }
}

#[test]
fn cycles_that_consume_no_data_stop_at_the_depth_limit() {
    on_small_stack(|| {
        let again = json!({"$ref": "#"});
        // The deepest pattern runs at the bottom of the deepest recursion.
        let pattern = format!("{}a{}", "(?=".repeat(60), ")".repeat(60));
        for schema in [
            again.clone(),
            json!({"not": again}),
            json!({"oneOf": [again, again], "pattern": pattern}),
            json!({"if": again, "then": true, "pattern": format!(r"(){pattern}\1")}),
            chain(3, |next| next, again.clone()),
        ] {
            assert_halts(&schema, &json!("a"), "640 subschemas");
        }
        assert_halts(&json!({"dependencies": {"a": again}}), &json!({"a": 1}), "640 subschemas");
    });
}

#[test]
fn long_chains_and_deep_nesting_fit_the_stack() {
    on_small_stack(|| {
        let aliases = chain(7000, |next| next, json!({"type": "string"}));
        assert!(accepts(&aliases, &json!("a")) && !accepts(&aliases, &json!(1)));
        assert_halts(
            &chain(4000, |next| json!({"anyOf": [next, false]}), json!({})),
            &json!(1),
            "640 subschemas",
        );
        let groups = json!({"pattern": format!("{}a{}", "(".repeat(127), ")".repeat(127))});
        let nested = (0..64).fold(groups, |inner, _| json!({"items": inner}));
        let deep = |leaf| (0..64).fold(leaf, |inner, _| json!([inner]));
        assert!(accepts(&nested, &deep(json!("a"))) && !accepts(&nested, &deep(json!("b"))));
        let recursive = chain(3, |next| json!({"anyOf": [false, next]}), json!({"items": {"$ref": "#"}}));
        assert!(accepts(&recursive, &deep(json!(1))));
    });
}

#[test]
fn exponential_graphs_spend_the_budget() {
    let doubling =
        |keyword: &'static str| chain(60, |next| json!({keyword: [next, next]}), json!({"type": "string"}));
    assert_halts(&doubling("allOf"), &json!("a"), "budget");
    assert_halts(&doubling("anyOf"), &json!(1), "budget");
    assert_eq!(messages(&doubling("allOf"), &json!(1)), ["(root): must be string, not number"]);
    // The verdict comes at once, and only the search for more faults is exponential.
    let mut schema = doubling("allOf");
    schema["maxLength"] = json!(0);
    assert_eq!(messages(&schema, &json!("a"))[0], "(root): must have at most 0 characters");
}

#[test]
fn a_spent_budget_fails_everything_after_it() {
    let costly = compile(&json!({"items": {"allOf": vec![json!({"not": false}); 10_000]}})).unwrap();
    let (mut tape, mut budget) = (Tape::default(), Budget::for_bytes(0));
    let text = json!(vec![1; 10_000]).to_string();
    let data = tape.parse(text.as_bytes(), Rules::Pushed).unwrap();
    let trivial = compile(&json!({})).unwrap();
    assert!(trivial.validate(data, &mut budget).is_ok() && !budget.is_spent());
    assert!(costly.validate(data, &mut budget).is_err() && budget.is_spent());
    assert!(trivial.validate(data, &mut budget).unwrap_err()[0].contains("simplify"));
}

#[test]
fn unique_items_and_enum_are_not_quadratic() {
    let schema =
        json!({"uniqueItems": true, "items": {"enum": (0..20_000).map(|n| [n]).collect::<Vec<_>>()}});
    let mut items: Vec<_> = (0..20_000).rev().map(|n| [n]).collect();
    assert!(accepts(&schema, &json!(items)));
    items.push([7]);
    assert_eq!(messages(&schema, &json!(items)), ["(root): must not have two equal items"]);
}

#[test]
fn formats_read_hostile_strings_in_one_pass() {
    on_small_stack(|| {
        let nested = "(?:".repeat(LARGE / 4) + &")".repeat(LARGE / 4);
        let named: String = (0..30_000).map(|_| "(?<a>.)|").collect();
        for (format, text, valid) in [
            ("regex", nested, true),
            ("regex", named, true),
            ("regex", "(".repeat(LARGE), false),
            ("regex", r"\k<a{1".repeat(100_000), true),
            ("url", format!("http://{}", "a.a@".repeat(200_000)), false),
            ("uri-template", "{a}".repeat(200_000) + "{", false),
        ] {
            let schema = compile(&json!({"format": format})).unwrap();
            let expected = (!valid).then(|| format!("(root): must have the format {format}"));
            let quoted = format!("\"{}\"", text.replace('\\', "\\\\"));
            assert_eq!(messages_for_text(&schema, &quoted).pop(), expected, "{}", &text[..20]);
        }
    });
}

#[test]
fn ordinary_schemas_take_the_largest_records() {
    let text = format!("\"{}\"", "wörd ".repeat(LARGE / 6));
    let numbers = format!("[{}1]", "1,".repeat(LARGE / 2));
    let optional = json!({"anyOf": [{"type": "null"}, {"type": "integer", "minimum": 0}]});
    for (schema, data) in [
        (json!({"pattern": r"^(?!\s*$)[\p{L} ]+$", "maxLength": LARGE - 1}), &text),
        (json!({"pattern": "^[^<>]*$"}), &text),
        (json!({"items": {"$ref": "#/$defs/optional"}, "$defs": {"optional": optional}}), &numbers),
    ] {
        assert_eq!(messages_for_text(&compile(&schema).unwrap(), data), [""; 0], "{schema}");
    }
}
