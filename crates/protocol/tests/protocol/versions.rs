//! Version numbers and metadata.

use underlay_protocol::{
    Bump, Metadata, Root, Semver, Set,
    json::{Rules, to_canonical},
};

#[test]
fn a_bump_resets_the_smaller_parts() {
    for (bump, expected) in [(Bump::Major, "v2.0.0"), (Bump::Minor, "v1.3.0"), (Bump::Patch, "v1.2.4")] {
        assert_eq!(Semver::after("1.2.3".parse().ok(), bump).to_string(), expected);
        assert_eq!(Semver::after(None, bump).to_string(), "v1.0.0");
    }
}

#[test]
fn a_semver_is_three_numbers() {
    assert!("v1.10.0".parse::<Semver>().unwrap() > "1.9.0".parse().unwrap());
    for text in ["", "v1.2", "1.2.3.4", "vv1.2.3", "1.+2.3", "1.2.3-rc", "1..3"] {
        assert!(text.parse::<Semver>().is_err(), "{text}");
    }
}

#[test]
fn a_patch_replaces_whole_top_level_members() {
    let metadata = |text| Metadata::parse(text, Rules::Pushed).unwrap();
    let patched =
        metadata(r#"{"a":{"x":1},"b":1e20,"c":1}"#).patched(&metadata(r#"{"c":null,"a":{"y":2},"\n":0}"#));
    assert_eq!(patched.as_str(), r#"{"\n":0,"a":{"y":2},"b":100000000000000000000,"c":null}"#);
    let root = Root::new(Some(patched), Set::default(), None);
    assert_eq!(serde_json::from_str::<Root>(&to_canonical(&root)).unwrap().hash(), root.hash());
    assert!(Metadata::parse("[]", Rules::Pushed).is_err());
}
