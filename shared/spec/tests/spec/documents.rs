//! Finished policies, ARNs and wildcards.

use serde_json::{Value, json};
use settle_spec::{Arn, PolicyDocument, name_in_arn, wildcard_match};

fn policy(statements: Value) -> PolicyDocument {
    PolicyDocument(json!({"Version": "2012-10-17", "Statement": statements}))
}

#[test]
fn iams_percent_encoding_is_undone_once_and_a_plus_stays() {
    let wanted = Ok(PolicyDocument(json!({"Id": "a+b %20"})));
    assert_eq!(PolicyDocument::from_aws("%7B%22Id%22%3A%22a+b%20%2520%22%7D"), wanted);
    assert_eq!(PolicyDocument::from_aws(r#" {"Id": "a+b %20"}"#), wanted);
    assert!(["", "5", "%FF", "{"].iter().all(|text| PolicyDocument::from_aws(text).is_err()));
}

#[test]
fn the_wire_form_starts_with_the_version_and_keeps_to_latin_1() {
    let document = policy(json!({"Resource": "é東😀"}));
    let wire = r#"{"Version":"2012-10-17","Statement":{"Resource":"é\u6771\ud83d\ude00"}}"#;
    assert_eq!((document.to_wire().as_str(), document.size()), (wire, wire.chars().count()));
}

#[test]
fn small_differences_of_meaning_are_differences() {
    for (one, other) in [
        (json!({"Resource": "arn:aws:s3:::a"}), json!({"Resource": "arn:aws:s3:::A"})),
        (json!({"Action": "s3:*"}), json!({"NotAction": "s3:*"})),
        (json!({"Sid": "A"}), json!({"Sid": "B"})),
        (
            json!({"Principal": {"AWS": "123456789012"}}),
            json!({"Principal": {"AWS": "arn:aws:iam::123456789012:role/root"}}),
        ),
        (
            json!({"Condition": {"StringEquals": {"a:b": "True"}}}),
            json!({"Condition": {"StringEquals": {"a:b": "true"}}}),
        ),
        (
            json!({"Condition": {"StringLike": {"a:B": "x", "a:b": "y"}}}),
            json!({"Condition": {"StringLike": {"a:b": "y"}}}),
        ),
    ] {
        assert!(!policy(one.clone()).same_meaning(&policy(other)), "{one}");
    }
    let unversioned = PolicyDocument(json!({"Statement": []}));
    assert!(!unversioned.same_meaning(&policy(json!([]))));
    assert!(unversioned.same_meaning(&PolicyDocument(json!({"Version": "2008-10-17", "Statement": []}))));
    assert!(policy(json!({"Principal": "*", "Sid": ""})).same_meaning(&policy(json!({"Principal": {"AWS": "*"}}))));
}

#[test]
fn a_service_is_trusted_when_allowed_and_not_denied_outright() {
    let statement =
        |effect, action, service| json!({"Effect": effect, "Action": action, "Principal": {"Service": service}});
    let trusts = |statements| policy(statements).trusts_service("ec2");
    let allow = statement("Allow", "sts:AssumeRole", "ec2.amazonaws.com");
    assert!(trusts(statement("Allow", "STS:*", "ec2.amazonaws.com.cn")));
    assert!(!trusts(statement("Allow", "sts:TagSession", "ec2.amazonaws.com")));
    assert!(!trusts(statement("Allow", "sts:AssumeRole", "ec2.application-autoscaling.amazonaws.com")));
    assert!(trusts(json!([allow, statement("Deny", "*", "lambda.amazonaws.com")])));
    let mut deny = statement("Deny", "*", "ec2.amazonaws.com");
    assert!(!trusts(json!([allow, deny])));
    deny["Condition"] = json!({"Bool": {"aws:SecureTransport": false}});
    assert!(trusts(json!([allow, deny])));
}

#[test]
fn actions_and_principals_are_read_from_any_spelling() {
    let document = policy(json!([
        {"Effect": "Allow", "Action": ["ec2:Create*"], "Principal": {"AWS": ["a", "b"]}},
        {"Effect": "Deny", "Action": "s3:*", "Principal": {"AWS": "c", "Service": "d"}},
    ]));
    assert!(document.allows_action("ec2:createNetworkInterface") && !document.allows_action("s3:GetObject"));
    assert_eq!(document.aws_principals(), ["a", "b", "c"]);
    let all_but_iam = policy(json!({"Effect": "Allow", "NotAction": "iam:*"}));
    assert!(all_but_iam.allows_action("s3:GetObject") && !all_but_iam.allows_action("iam:GetRole"));
}

#[test]
fn arns_split_at_their_first_five_colons() {
    let arn = Arn::parse("arn:aws-cn:lambda:cn-north-1:123456789012:function:a:live").unwrap();
    assert_eq!((arn.partition, arn.account, arn.resource), ("aws-cn", "123456789012", "function:a:live"));
    assert_eq!(Arn::parse("arn:aws:iam::123456789012"), None);
    assert_eq!((name_in_arn("arn:aws:iam::aws:policy/a/B"), name_in_arn("B")), ("B", "B"));
    assert!(wildcard_match("arn:*:role/?pp*", "arn:aws:iam::1:role/app") && !wildcard_match("App", "app"));
}
