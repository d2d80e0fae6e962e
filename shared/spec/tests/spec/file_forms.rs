//! However a spec was saved or sent, it means the same.

use serde_json::{Value, json};
use settle_spec::{decode, parse_value};

use crate::{assert_one_problem, assert_refused, fixture, online, problems, read};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn line_ends_encodings_and_document_markers_change_nothing() {
    let clean = fixture("every-field.yaml").replace("storefront", "Zürich 東京");
    let windows = clean.replace('\n', "\r\n");
    let forms = [
        windows.clone().into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{windows}").into_bytes(),
        utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{clean}"), u16::to_be_bytes),
        utf16(&clean, u16::to_le_bytes),
        utf16(&clean, u16::to_be_bytes),
        format!("---\n{clean}---\n").into_bytes(),
        format!("%YAML 1.2\n---\n{clean}...\n").into_bytes(),
        clean.trim_end().into(),
    ];
    let spec = read(&clean);
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(read(form), spec, "form {index}");
    }
}

fn stringified(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(stringified).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, stringified(value))).collect(),
        Value::String(_) => value,
        leaf => leaf.to_string().into(),
    }
}

#[test]
fn json_with_tabs_and_cloudformations_strings_change_nothing() {
    let text = fixture("every-field.yaml");
    let spec = read(&text);
    let document = spec.to_document();
    assert_eq!(read(document.to_string()), spec);
    assert_eq!(read(format!("\t{document:#}").replace("  ", "\t").replace("\": ", "\":\t")), spec);
    for value in [stringified(document.clone()), json!(document.to_string()), json!(format!("\u{feff}{text}"))] {
        assert_eq!(parse_value(&value, &online()).as_ref(), Ok(&spec));
    }
}

#[test]
fn json_escapes_read_as_json_and_keep_their_columns() {
    let group = r#"{"instances": {"a": {"launchTemplate": "t", "userData": "\ud83d\ude00 \/ \\ud83d \"""#;
    assert_eq!(read(format!("{group}}}}}}}")).instances["a"].user_data.as_deref(), Some("😀 / \\ud83d \""));
    let text = format!("{group}, \"oops\": 1}}}}}}");
    assert_eq!(problems(&text)[0].place.unwrap().offset, text.find("\"oops").unwrap());
}

#[test]
fn anchors_and_merges_read_as_if_written_out() {
    let merged = "
        x-small: &small {imageId: ami-1, instanceType: t3.micro, count: 2}
        x-large: &large {instanceType: m7i.large, keyName: ops}
        instances:
          a: *small
          b: {count: 3, <<: [*large, *small]}";
    let plain = "instances:
          a: {imageId: ami-1, instanceType: t3.micro, count: 2}
          b: {imageId: ami-1, instanceType: m7i.large, count: 3, keyName: ops}";
    assert_eq!(read(merged), read(plain));
}

#[test]
fn a_policy_has_one_meaning_in_all_its_spellings() {
    let policy = |document: &str| read(format!("policies:\n  p:\n    document: {document}"));
    let json = r#"{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": ["s3:*"], "Resource": ["*"],
        "Condition": {"Bool": {"aws:SecureTransport": ["true"]}, "StringEquals": {"a:b": "012345678901"}}}]}"#;
    let statement = "{Effect: Allow, Action: s3:*, Resource: '*', Sid: '',
        Condition: {Bool: {aws:SecureTransport: True}, StringEquals: {a:b: 012345678901}}}";
    for form in [
        format!("'{json}'"),
        format!("|\n      {}", json.replace(": ", ":\t")),
        format!("{{Version: 2012-10-17, Statement: {statement}}}"),
        format!("{{Statement: [{statement}]}}"),
    ] {
        assert_eq!(policy(&form), policy(json), "{form}");
    }
}

#[test]
fn what_looks_like_a_number_or_a_boolean_stays_text_in_a_tag() {
    let tags = read("tags: {a: 007, b: no, c: 1.10, d: 2024-01-02, e: 1e3, f: , g: 'null', 1: 0x1F, on: 12:30}").tags;
    assert_eq!(
        json!(tags),
        json!({"a": "007", "b": "no", "c": "1.10", "d": "2024-01-02", "e": "1e3", "f": "", "g": "null", "1": "0x1F",
               "on": "12:30"})
    );
}

#[test]
fn split_accents_and_no_break_spaces_read_as_they_look() {
    let role = |word: &str, space: char| {
        read(format!(
            "roles: {{a: {{trust: ec2.amazonaws.com, description: in{space}{word}, tags: {{{word}: {word}}}}}}}"
        ))
    };
    assert_eq!(role("Zu\u{308}rich", '\u{a0}'), role("Zürich", ' '));
}

#[test]
fn times_and_booleans_have_several_spellings() {
    for time in ["90", "'90'", "90.0", "90s", "1m30s", "1m 30s", "90 seconds", "1.5m"] {
        assert_eq!(read(format!("options: {{deadline: {time}}}")).options.deadline, 90, "{time}");
    }
    for (word, meaning) in [("'true'", true), ("True", true), ("yes", true), ("'false'", false), ("off", false)] {
        assert_eq!(read(format!("options: {{allowGap: {word}}}")).options.allow_gap, meaning);
    }
}

#[test]
fn an_empty_section_is_no_section() {
    for empty in ["", "~", "null", "{}", "[]", "''"] {
        assert_eq!(read(format!("roles: {empty}\ntags: {empty}\noptions: {empty}\nvars: {empty}")), read("{}"));
    }
}

#[test]
fn an_ambiguous_form_is_refused_with_its_cause() {
    assert_refused("options: {deadline: '1:30'}", "could be minutes or hours");
    assert_refused("options: {deadline: 10M}", "M means months");
    assert_refused("options: {settle: 500ms}", "whole number of seconds");
    assert_refused("tags: {a: null}", "write \"\" for empty text");
    assert_refused("name: a\n---\nname: b", "line 3, column 1: a second YAML document");
    assert_refused("roles: {a: {trust: 12345678901}}", "leading zeros");
    assert_refused("instances: {a: {launchTemplate: t, count: }}", "expected a whole number, found nothing");
    for empty in ["", "\n", "# soon\n", "---\n"] {
        assert_refused(empty, "the spec is empty");
    }
    assert_one_problem(&problems(b"name: a\ntags: {city: Z\xfcrich}"), "line 2, column 15: this is not valid UTF-8");
    assert_refused("name: a\n\0roles: {}", "line 2, column 1: the spec holds a NUL");
}

#[test]
fn a_place_counts_characters_and_points_into_the_decoded_text() {
    let bytes = utf16("\u{feff}# 東京\r\n{tags: {city: Zürich}, optoins: {}}\r\n", u16::to_le_bytes);
    let place = problems(&bytes)[0].place.unwrap();
    assert_eq!((place.line, place.column), (2, 24));
    assert_eq!(&decode(&bytes).unwrap()[place.offset..][..place.length], "optoins");
}

#[test]
fn invalid_bytes_are_refused_at_their_own_line_and_column() {
    // A replacement character that the file really holds is valid, and must not be taken for the bad byte.
    let valid = "name: a\r\n# \u{fffd} 東";
    for mark in ["", "\u{feff}"] {
        let text = format!("{mark}{valid}");
        for (encoding, start, invalid) in [
            ("UTF-8", text.clone().into_bytes(), &b"\xff rest"[..]),
            ("UTF-16LE", utf16(&text, u16::to_le_bytes), b"\x00\xd8a\x00"),
            ("UTF-16BE", utf16(&text, u16::to_be_bytes), b"\xdc\x00\x00a"),
            ("UTF-16LE", utf16(&text, u16::to_le_bytes), b"a"),
        ] {
            assert_eq!(read(&start).name, "a");
            let found = problems([&start, invalid].concat());
            assert_one_problem(&found, &format!("line 2, column 6: this is not valid {encoding};"));
        }
    }
}
