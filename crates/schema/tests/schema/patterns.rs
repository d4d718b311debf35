//! ECMAScript semantics, in each of the engines.

use serde_json::json;

use crate::{accepts, compile, messages_for_text};

#[test]
fn patterns_mean_what_ecmascript_says() {
    for (pattern, good, bad) in [
        (r"^\d\w$", "1_", "١é"),
        (r"^\s$", "\u{feff}", "\u{85}"),
        (r"^.$", "😀", "\u{2028}"),
        (r"a$", "ba", "a\n"),
        (r"^[^]\ud83d\ude00[\u{61}-\x63]\cJ$", "\n😀b\n", "\n😀d\n"),
        (r"^\p{Script=Greek}\P{L}\p{Zl}$", "α1\u{2028}", "a1\u{2028}"),
        (r"\bé|x\B", "aé", " é x"),
        (r"(?<=\$)\d+(?!\d|%)", "$12", "$12%"),
        (r"^(?<q>['x])a\k<q>$", "'a'", "'ax"),
        (r"^(?:(a)|b)+\1$", "ab", "aba"),
        (r"(?<=\1(a))b", "aab", "cab"),
        (r"^(?i:k\u00e9)b$", "\u{212a}Éb", "kéB"),
        (r"^(?i:(a)\1[^b])$", "aAc", "aAB"),
        (r"(?m:^b$)(?s:.)", "a\nb\n", "ab\n"),
        (r"^(?:(?<n>a)|(?<n>b))\k<n>$", "bb", "ba"),
        (r"^[\p{L} ]{2,255}$", "Zoë Ñ", "Z"),
    ] {
        let schema = json!({"pattern": pattern});
        assert!(accepts(&schema, &json!(good)) && !accepts(&schema, &json!(bad)), "{pattern}");
    }
}

#[test]
fn the_u_flag_refuses_loose_syntax() {
    let loose = r"\a \- { } ] a{2,1} \1 \k<a> \01 \c1 \x1 \u{110000} [\d-a] (?=a)* \p{letter} \p{Greek} \pL (?i) (?-:a) (?ii:a) (?<a>)(?<a>) (?<1>)";
    for pattern in loose.split(' ') {
        assert!(compile(&json!({"pattern": pattern})).is_err(), "{pattern}");
    }
}

fn random_pattern(rng: &mut fastrand::Rng, depth: u32) -> String {
    let mut pattern = String::new();
    for _ in 0..rng.usize(..4) {
        let mut pick =
            |words: &'static str| rng.choice(words.split(' ').collect::<Vec<_>>()).expect("a word");
        let repeat = pick("    * + ? *? +? {2} {0,2} {1,}?");
        pattern += &match pick(if depth == 0 { "atom atom edge" } else { "atom atom edge group look" }) {
            "atom" => format!("{}{repeat}", pick(r"a b é . [^a] \w \P{Ll}")),
            "edge" => pick(r"^ $ | | \b \B").to_owned(),
            "group" => format!("(?:{}){repeat}", random_pattern(rng, depth - 1)),
            _ => format!("{}{})", pick("(?= (?! (?<= (?<!"), random_pattern(rng, depth - 1)),
        };
    }
    pattern
}

#[test]
fn the_engines_agree_with_each_other_and_with_regress() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let pattern = random_pattern(&mut rng, 2);
        let expected = regress::Regex::with_flags(&pattern, "u").unwrap();
        // An empty lookahead rules out the table, and an empty back-reference rules out the simulation.
        let engines = ["", "(?=)", r"()\1"]
            .map(|tail| compile(&json!({"pattern": format!("{pattern}{tail}")})).unwrap());
        for _ in 0..12 {
            let text: String =
                (0..rng.usize(..6)).map(|_| ['a', 'a', 'b', 'é', ' ', '😀'][rng.usize(..6)]).collect();
            for schema in &engines {
                let matched = messages_for_text(schema, &json!(text).to_string()).is_empty();
                assert_eq!(matched, expected.find(&text).is_some(), "{} on {text:?}", schema.canonical());
            }
        }
    }
}
