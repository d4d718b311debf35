//! The scanner and the canonical form on seeded random texts.

use fastrand::Rng;
use underlay_protocol::json::{Rules, Tape, canonicalize};

use crate::{mutated, naive::assert_agrees};

fn pieces(rng: &mut Rng, from: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| from[rng.usize(..from.len())]).collect()
}

/// Mostly near the edges of the shortcut that copies a number's text: 15 digits, 1e-6, zeros and 2^53.
fn number(rng: &mut Rng) -> String {
    let digits = |rng: &mut Rng, most| pieces(rng, &["0", "0", "9", "9", "1", "2", "3", "5", "7"], most);
    let whole = match rng.u8(..8) {
        0..3 => "0".to_owned(),
        3 => (9_007_199_254_740_985 + rng.u64(..12)).to_string(),
        _ => format!("{}{}", rng.u8(1..10), digits(rng, 22)),
    };
    let fraction = format!(".{}{}{}", pieces(rng, &["", "0"], 16), digits(rng, 14), rng.u8(..10));
    let exponent = format!("{}{}", ["e", "E+", "e-"][rng.usize(..3)], rng.u16(..330));
    let [sign, fraction, exponent] = [("-", 3), (&*fraction, 7), (&*exponent, 1)]
        .map(|(part, odds)| if rng.u8(..10) < odds { part } else { "" });
    format!("{sign}{whole}{fraction}{exponent}")
}

fn string(rng: &mut Rng) -> String {
    let from = [
        "a",
        "abcdefg",
        "!",
        "é",
        "\u{e000}",
        "\u{ffff}",
        "😀",
        "\x7f",
        r"\n",
        r"\/",
        r#"\""#,
        r"\\",
        r"\u0000",
        r"\u001F",
        r"\u0061",
        r"\ud83d\ude00",
    ];
    format!("\"{}\"", pieces(rng, &from, 4))
}

fn value(rng: &mut Rng, depth: u32) -> String {
    let list = |item: fn(&mut Rng, u32) -> String, rng: &mut Rng| {
        (0..rng.usize(..5)).map(|_| item(rng, depth - 1)).collect::<Vec<_>>().join(",")
    };
    let text = match rng.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => ["null", "true", "false"][rng.usize(..3)].to_owned(),
        1 => number(rng),
        2 => string(rng),
        3 => format!("[{}]", list(value, rng)),
        _ => format!("{{{}}}", list(|rng, depth| format!("{}:{}", string(rng), value(rng, depth)), rng)),
    };
    text + &pieces(rng, &["", "", "", "", "", " ", "\r\n\t"], 1)
}

#[test]
fn numbers_print_as_ecmascript_prints_them() {
    let mut rng = Rng::with_seed(1);
    (0..40_000).for_each(|_| assert_agrees(number(&mut rng).as_bytes()));
    let canonical = canonicalize(b"[-0,-0.0,1.0,0.000001,0.0000001,1e20,1e21]", Rules::Pushed);
    assert_eq!(canonical.unwrap(), "[0,0,1,0.000001,1e-7,100000000000000000000,1e+21]");
}

#[test]
fn whole_texts_agree_with_the_second_opinion_even_when_damaged() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..4000 {
        let text = value(&mut rng, 3);
        assert_agrees(text.as_bytes());
        assert_agrees(&mutated(&mut rng, &text));
        if let Ok(canonical) = canonicalize(text.as_bytes(), Rules::Stored) {
            assert_agrees(canonical.as_bytes());
            assert_agrees(&mutated(&mut rng, &canonical));
        }
    }
}

#[test]
fn every_member_of_a_large_object_is_found_by_name() {
    let mut rng = Rng::with_seed(3);
    let names = (0..300).map(|_| (serde_json::from_str(&string(&mut rng)).unwrap(), rng.u32(..)));
    let object: std::collections::BTreeMap<String, u32> = names.collect();
    let (text, mut tape) = (serde_json::to_vec(&object).unwrap(), Tape::default());
    let parsed = tape.parse(&text, Rules::Pushed).unwrap();
    assert!(object.iter().all(|(name, &number)| parsed.get(name).unwrap().as_f64() == Some(number.into())));
    assert!(parsed.get("absent").is_none());
}
