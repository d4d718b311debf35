//! The input rules, and which of them decides when several apply.

use underlay_protocol::{
    Code::{self, *},
    FileHash,
    json::{Rules, Tape},
    record::{MAX_RECORD_BYTES, Record, lines},
};

use crate::canonical_record;

fn code(line: impl AsRef<[u8]>) -> Option<Code> {
    canonical_record(line).err().map(|error| error.code)
}

fn with_data(data: &str) -> String {
    format!(r#"{{"id":"r","type":"t","data":{data}}}"#)
}

#[test]
fn each_text_rule_has_its_edge() {
    let nested = |levels| "[".repeat(levels) + &"]".repeat(levels);
    for (good, bad, expected) in [
        ("1e308", "1e400", Syntax),
        (r#""\t""#, "\"\t\"", Syntax),
        (r#"[{"a":1},{"a":1}]"#, r#"{"a":1,"b":1,"\u0061":1}"#, DuplicateKey),
        ("-9007199254740991", "-9007199254740992", UnsafeInteger),
        ("9007199254740993.0", "100000000000000000000", UnsafeInteger),
        (r#""\ud83d\ude00""#, r#"{"\ude00\ud83d":1}"#, LoneSurrogate),
        (&nested(64), &nested(65), TooDeep),
    ] {
        assert_eq!((code(with_data(good)), code(with_data(bad))), (None, Some(expected)), "{bad}");
    }
    assert_eq!(code(b"{\"id\":\"\xff\",\"type\":\"t\",\"data\":1}"), Some(Syntax));
}

#[test]
fn the_leftmost_ranked_fault_decides_even_after_another_syntax_fault() {
    let deep = "[".repeat(66);
    let faults = [
        (r#""\u12""#, Syntax),
        (r#"{"a":1,"a":2}"#, DuplicateKey),
        ("9007199254740992", UnsafeInteger),
        (r#""\ud800""#, LoneSurrogate),
        (&deep, TooDeep),
    ];
    for (first, expected) in faults {
        for ((second, _), before) in
            faults.iter().flat_map(|fault| ["", "nul,,"].map(|before| (fault, before)))
        {
            assert_eq!(
                code(format!("[{before}{first},{second}]")),
                Some(expected),
                "{before}{first},{second}"
            );
        }
    }
}

#[test]
fn envelope_faults_come_in_order() {
    let big = "x".repeat(MAX_RECORD_BYTES);
    let named = |id: usize, slug: usize| {
        format!(r#"{{"id":"{}","type":"{}","data":1}}"#, "é".repeat(id), "é".repeat(slug))
    };
    for (line, expected) in [
        ("[1,]", Syntax),
        ("[1]", BadEnvelope),
        (r#"{"id":"","type":"","private":1}"#, BadId),
        (&named(513, 1), BadId),
        (&named(1, 65), BadType),
        (r#"{"id":"r","type":".t","private":1}"#, BadType),
        (r#"{"id":"r","type":"a\u007f","data":1}"#, BadType),
        (r#"{"id":"r","type":"t"}"#, BadEnvelope),
        (&with_data(&format!(r#""{big}","private":null"#)), BadEnvelope),
        (&with_data(&format!(r#""{big}""#)), RecordTooLarge),
    ] {
        assert_eq!(code(line), Some(expected), "{line:.60}");
    }
    assert_eq!(code(named(512, 64)), None);
}

#[test]
fn the_canonical_record_drops_private_and_unknown_members() {
    let line = r#"{"private":true,"x":1,"data":{"b":1.0,"a":null},"type":"t","id":"\u0072"}"#;
    assert_eq!(canonical_record(line).unwrap(), with_data(r#"{"a":null,"b":1}"#));
}

#[test]
fn a_file_reference_hides_its_other_members() {
    let [outer, hidden, inner] = [b"a", b"b", b"c"].map(|bytes| FileHash::of(bytes));
    let data = format!(
        r#"[{{"\u0024file":"sha256:{outer}","x":{{"$file":"sha256:{hidden}"}}}},{{"$file":{{"$file":"sha256:{inner}"}}}}]"#
    );
    let mut expected = [outer, inner];
    expected.sort();
    assert_eq!(
        Record::parse(&mut Tape::default(), with_data(&data).as_bytes(), Rules::Pushed).unwrap().files(),
        expected
    );
}

#[test]
fn blank_lines_and_line_ends_are_dropped() {
    assert_eq!(lines(b"\na\r\n \t\r\n\nb").collect::<Vec<_>>(), [b"a", b"b"]);
}
