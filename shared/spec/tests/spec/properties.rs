//! Seeded property tests of the parser and of the policy comparison.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::{
    collection::{btree_set, vec},
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};
use regex_lite::Regex;
use serde_json::{Value, json};
use settle_spec::{PolicyDocument, decode, parse, parse_value, wildcard_match};

use crate::{fixture, online, read, schema::pointers};

/// A spec survives being written and read again, and a refusal points inside the text.
fn assert_sound_outcome(bytes: &[u8]) {
    match parse(bytes, &online()) {
        Ok(spec) => assert_eq!(parse(spec.to_document().to_string().as_bytes(), &online()), Ok(spec)),
        Err(problems) => {
            assert!(!problems.is_empty());
            assert!(problems.iter().all(|problem| !problem.to_string().contains(char::is_control)));
            let Ok(text) = decode(bytes) else { return };
            for place in problems.iter().filter_map(|problem| problem.place) {
                assert!(text.get(place.offset..place.offset + place.length).is_some(), "{place:?}");
            }
        }
    }
}

#[rustfmt::skip]
const FRAGMENTS: [&str; 30] = [
    "", "\n", "\n  ", "\t", " ", ": ", "- ", "? ", "[", "]", "{", "}", ",", "\"", "'", "\\", "#", "|", ">", "&a ", "*a",
    "<<: ", "!!str ", "!", "%", "\n---\n", "東", "\u{1b}", "{var: stage}", "{join: [",
];

fn any_json() -> impl Strategy<Value = Value> {
    let words = ["", " ", "*", "app", "roles.app", "true", "5", "null", "{}", "arn:", "arn:aws:iam::123456789012:root"];
    let keys =
        ["var", "join", "arnOf", "Statement", "Principal", "Condition", "Action", "AWS", "a:b", "oidc", "payload"];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i16>().prop_map(Value::from),
        select(words.to_vec()).prop_map(Value::from),
        vec(any::<char>(), 0..6).prop_map(|text| String::from_iter(text).into()),
    ];
    leaf.prop_recursive(4, 24, 3, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            vec((select(keys.to_vec()), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// A statement's meaning, as sets of small numbers.
type Meaning = (bool, Vec<u8>, Vec<u8>, Vec<u8>, bool);

fn any_meaning() -> impl Strategy<Value = Vec<Meaning>> {
    let set = || btree_set(0..4_u8, 1..4).prop_map(Vec::from_iter);
    btree_set((any::<bool>(), set(), set(), set(), any::<bool>()), 1..4).prop_map(Vec::from_iter)
}

/// Writes a meaning down, with `coins` deciding all that should not matter.
fn spelled(meaning: &[Meaning], coins: &[bool]) -> PolicyDocument {
    let coins = std::cell::RefCell::new(coins.iter().copied().cycle());
    let coin = || coins.borrow_mut().next().unwrap();
    let either = |one: Value, other: Value| if coin() { one } else { other };
    let list = |mut items: Vec<Value>| {
        if coin() {
            items.reverse();
        }
        if coin() {
            items.push(items[0].clone());
        }
        if items.len() == 1 && coin() { items.remove(0) } else { items.into() }
    };
    let action = |n: &u8| either(json!(format!("s3:Get{n}")), json!(format!("S3:GET{n}")));
    let account = |n: &u8| either(json!(format!("{n:012}")), json!(format!("arn:aws:iam::{n:012}:root")));
    let statement = |(allow, actions, resources, accounts, secure): &Meaning| {
        let key = if coin() { "aws:SecureTransport" } else { "aws:securetransport" };
        json!({
            "Effect": if *allow { "Allow" } else { "Deny" },
            "Action": list(actions.iter().map(action).collect()),
            "Resource": list(resources.iter().map(|n| json!(format!("arn:aws:s3:::a/東 +%20{n}"))).collect()),
            "Principal": {"AWS": list(accounts.iter().map(account).collect())},
            "Condition": {"Bool": {key: list(vec![either(json!(secure), json!(secure.to_string()))])}},
        })
    };
    PolicyDocument(json!({"Version": "2012-10-17", "Statement": list(meaning.iter().map(statement).collect())}))
}

fn seeded() -> Config {
    Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn any_fragment() -> impl Strategy<Value = &'static str> {
    select(FRAGMENTS.to_vec())
}

fn any_coins() -> impl Strategy<Value = Vec<bool>> {
    vec(any::<bool>(), 41)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_bytes_give_a_spec_or_problems(bytes in vec(any::<u8>(), 0..64)) {
        assert_sound_outcome(&bytes);
    }

    #[test]
    fn any_yaml_punctuation_gives_a_spec_or_problems(parts in vec(any_fragment(), 0..24)) {
        assert_sound_outcome(parts.concat().as_bytes());
    }

    #[test]
    fn a_damaged_file_gives_a_spec_or_problems(edits in vec((any::<Index>(), 0..6_usize, any_fragment()), 1..3)) {
        let mut text: Vec<_> = fixture("every-field.yaml").chars().collect();
        for (at, length, fragment) in edits {
            let start = at.index(text.len() - length);
            text.splice(start..start + length, fragment.chars());
        }
        assert_sound_outcome(String::from_iter(text).as_bytes());
    }

    #[test]
    fn any_value_in_any_field_reads_alike_as_text_and_as_json(at in any::<Index>(), value in any_json()) {
        let mut document = read(fixture("every-field.yaml")).to_document();
        let pointer = at.get(&pointers(&document)).clone();
        prop_assume!(!pointer.is_empty());
        *document.pointer_mut(&pointer).unwrap() = value;
        let text = format!("{document:#}");
        assert_sound_outcome(text.as_bytes());
        prop_assert_eq!(parse(text.as_bytes(), &online()).ok(), parse_value(&document, &online()).ok());
    }

    #[test]
    fn equal_meaning_compares_equal(meaning in any_meaning(), a in any_coins(), b in any_coins()) {
        let from_iam = utf8_percent_encode(&spelled(&meaning, &b).to_wire(), NON_ALPHANUMERIC).to_string();
        prop_assert!(spelled(&meaning, &a).same_meaning(&PolicyDocument::from_aws(&from_iam).unwrap()));
    }

    #[test]
    fn one_change_of_meaning_compares_unequal(meaning in any_meaning(), part in 0..3, coins in any_coins()) {
        let mut other = meaning.clone();
        let (_, actions, resources, accounts, _) = &mut other[0];
        match part { 0 => actions, 1 => resources, _ => accounts }.push(9);
        prop_assert!(!spelled(&meaning, &coins).same_meaning(&spelled(&other, &coins)));
    }

    #[test]
    fn any_json_means_the_same_as_itself_after_the_wire(statement in any_json()) {
        let document = PolicyDocument(json!({"Statement": statement}));
        prop_assert!(PolicyDocument::from_aws(&document.to_wire()).unwrap().same_meaning(&document));
        prop_assert!(!document.trusts_service("ec2") && !document.allows_action("s3:GetObject"));
    }

    #[test]
    fn wildcards_match_as_a_regular_expression_does(pattern in "[aé*?]{0,6}", text in "[aé*]{0,6}") {
        let expression = Regex::new(&format!("^{}$", pattern.replace('?', ".").replace('*', ".*"))).unwrap();
        prop_assert_eq!(wildcard_match(&pattern, &text), expression.is_match(&text));
    }
}
