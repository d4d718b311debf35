//! What each format accepts, with the corners that the protocol inherits.

use serde_json::json;

use crate::accepts;

const CASES: &[(&str, &[&str], &[&str])] = &[
    (
        "date",
        &["2000-02-29", "0000-02-29", "2023-12-31"],
        &["1900-02-29", "2023-04-31", "2023-1-01", "2023-00-10"],
    ),
    (
        "time",
        &["23:59:59.5z", "00:00:00+01", "15:59:60-0800"],
        &["12:00:00", "12:00:60Z", "12:00:00.Z", "00:00:00+24:00"],
    ),
    ("iso-time", &["12:00:00", "23:59:60"], &["24:00:00", "12:00:59.99999999999999999"]),
    (
        "date-time",
        &["2020-01-01t00:00:00Z", "2020-01-01\u{2003}00:00:00Z"],
        &["2020-01-01T00:00:00", "2020-01-0é"],
    ),
    ("iso-date-time", &["2020-01-01 00:00:00"], &["2020-01-01", "2020-01-01  00:00:00"]),
    ("duration", &["P1Y2D", "PT0S", "P3W"], &["P", "P1DT", "P1W1D", "P1D1Y", "PT1.5S", "p1d", "PD"]),
    (
        "uri",
        &["a:b", "x://u@[::01.2.3.4]:8/?#", "x:/[v1.a]"],
        &["a:", "a:?q", "/a", "a:%4", "a:é", "a:#b#", "x://[::1]a"],
    ),
    ("uri-reference", &["", "?a", "1:\"", "//[::]"], &["\\", "a b", "#a#"]),
    ("uri-template", &["é/{+a,b*}{c:9999}"], &["{a.b}", "'", "{}", "{a:0}", "{a:10000}", "{a", "}"]),
    (
        "url",
        &["HTTP://u:p@a-b.éé:80/x", "ftp://8.8.08.8"],
        &["http://a", "http://10.0.0.1", "http://a--b.org", "http://a.org?q", "http://a.org/ "],
    ),
    ("email", &["a.b+c@d-e.f"], &["a@b", "a..b@c.d", "a@-b.c", "é@a.b", "a@b.c."]),
    ("hostname", &["a", "1.b-c."], &["", ".", "a..b", "a_b", "a-"]),
    ("ipv4", &["0.9.99.255"], &["1.2.3", "1.2.3.256", "01.2.3.4", "+1.2.3.4"]),
    (
        "ipv6",
        &["::", "1:2:3:4:5:6:7::", "::ffff:1.2.3.4"],
        &[":::", "1::2::3", "1:2:3:4::5:6:7:8", "::1%a", "1.2.3.4::"],
    ),
    (
        "regex",
        &["\\a{]", "(?=a)*", "\\k<a>\\9", "[\\d-a]"],
        &["(", "a**", "[b-a]", "a\\Z", "[😀-😁]", "(?<a>.)\\k", "{1}"],
    ),
    ("uuid", &["URN:uuid:00000000-aaaa-FFFF-0000-000000000000"], &["00000000aaaaFFFF0000000000000000"]),
    ("json-pointer", &["", "/~0/é/"], &["a", "/~", "/~2"]),
    ("json-pointer-uri-fragment", &["#", "#/a%20~1"], &["/a", "#/a b", "#/?"]),
    ("relative-json-pointer", &["0#", "10/a", "1"], &["", "01", "-1", "0##"]),
    ("byte", &["", "YQ==", "!\n", "!\nYWI="], &["YQ", "Y===", "YQ==YQ=="]),
];

#[test]
fn every_format_checks_strings_and_nothing_else() {
    for (format, good, bad) in CASES {
        let schema = json!({"format": format});
        assert!(accepts(&schema, &json!(7)));
        for (texts, expected) in [(good, true), (bad, false)] {
            for text in *texts {
                assert_eq!(accepts(&schema, &json!(text)), expected, "{format}: {text:?}");
            }
        }
    }
}

#[test]
fn a_hostname_has_short_labels_and_a_short_whole() {
    let valid = |name: String| accepts(&json!({"format": "hostname"}), &json!(name));
    assert!(valid("a".repeat(63)) && !valid("a".repeat(64)));
    assert!(valid("a.".repeat(127)) && !valid("a.".repeat(126) + "aa"));
}
