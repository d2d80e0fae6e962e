//! The values of a policy's conditions.

use serde_json::{Value, json};
use settle_spec::{Guardrails, PolicyDocument, parse_value};

use crate::{account, assert_one_problem, assert_refused, online, read};

fn with_condition(condition: &str) -> String {
    let statement = format!("{{Effect: Allow, Action: ec2:CreateTags, Resource: '*', Condition: {condition}}}");
    format!("policies: {{p: {{document: {{Statement: {statement}}}}}}}")
}

fn document(condition: &str) -> PolicyDocument {
    read(with_condition(condition)).policies["p"].document.resolve(&|_| unreachable!())
}

#[test]
fn an_empty_list_reaches_iam_as_it_is() {
    let condition = json!({"ForAllValues:StringEquals": {"aws:TagKeys": []}});
    let sent: Value = serde_json::from_str(&document(&condition.to_string()).to_wire()).unwrap();
    assert_eq!(sent["Statement"][0]["Condition"], condition);

    let spec = read(with_condition(&condition.to_string()));
    assert_eq!(parse_value(&spec.to_document(), &online()), Ok(spec));
}

#[test]
fn an_empty_list_differs_from_empty_text_and_from_no_condition() {
    let empty_list = document("{StringEquals: {a:b: []}}");
    assert!(empty_list.same_meaning(&document("{StringEquals: {A:B: []}}")));
    for other in ["{StringEquals: {a:b: ''}}", "{StringEquals: {a:b: ['']}}", "{}"] {
        assert!(!empty_list.same_meaning(&document(other)), "{other}");
    }
}

#[test]
fn a_key_without_a_value_is_refused_with_the_ways_to_write_one() {
    for nothing in ["null", "~", ""] {
        assert_refused(&with_condition(&format!("{{StringEquals: {{a:b: {nothing}}}}}")), "[] for an empty list");
    }
}

#[test]
fn an_empty_list_of_subjects_does_not_pass_the_guardrail() {
    let provider = "arn:aws:iam::123456789012:oidc-provider/ci.example.com";
    let guardrails = Guardrails {
        allowed_principals: vec![provider.into()],
        allowed_oidc_subjects: vec!["repo:acme/*".into()],
        ..Guardrails::default()
    };
    for operator in ["StringEquals", "StringLike", "ForAnyValue:StringLike", "ForAllValues:StringLike"] {
        let statement = json!({
            "Effect": "Allow",
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Principal": {"Federated": provider},
            "Condition": {operator: {"ci.example.com:sub": []}},
        });
        let spec = read(json!({"roles": {"ci": {"trustPolicy": {"Statement": statement}}}}).to_string());
        assert_one_problem(&guardrails.check(&spec, &account()), "AllowedOidcSubjects");
    }
    assert_refused(&format!("roles: {{ci: {{trust: {{oidc: '{provider}', subjects: []}}}}}}"), "at least one");
}
