//! What an installation refuses, and the parameter that each refusal names.

use serde_json::{Value, json};
use settle_spec::{Document, GuardList, Guardrails, Problem, Section};

use crate::{account, assert_one_problem, fixture, read};

const GITHUB: &str = "arn:aws:iam::123456789012:oidc-provider/token.actions.githubusercontent.com";
const SUBJECT: &str = "token.actions.githubusercontent.com:sub";

fn closed() -> Guardrails {
    Guardrails {
        path: "/settle/prod/eu-west-1/".into(),
        boundary: "arn:aws:iam::123456789012:policy/prod-boundary".into(),
        own_resources: vec!["arn:aws:iam::123456789012:role/prod-*".into(), "arn:aws:lambda:*:function:prod-*".into()],
        ..Guardrails::default()
    }
}

fn allowing(principals: &[&str], subjects: &[&str]) -> Guardrails {
    let list = |patterns: &[&str]| patterns.iter().map(|pattern| pattern.to_string()).collect();
    Guardrails { allowed_principals: list(principals), allowed_oidc_subjects: list(subjects), ..closed() }
}

/// Goes around the reader, which refuses some of these first: the guardrails must hold without it.
fn judge(guardrails: &Guardrails, statement: Value) -> Vec<Problem> {
    let mut spec = read("roles: {a: {trust: ec2.amazonaws.com}}");
    spec.roles.get_mut("a").unwrap().trust = Document(json!({"Statement": statement}));
    guardrails.check(&spec, &account())
}

fn allow(principal: Value) -> Value {
    json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": principal})
}

#[test]
fn services_and_this_account_need_no_parameter() {
    let principal = json!({
        "Service": ["ec2.amazonaws.com", "logs.eu-west-1.amazonaws.com"],
        "AWS": ["123456789012", "arn:aws:iam::123456789012:root", "arn:aws:sts::123456789012:assumed-role/a/b",
                {"arnOf": "roles.a"}],
    });
    assert_eq!(judge(&closed(), json!([allow(principal), {"Effect": "Deny", "Principal": "*"}])), []);
}

#[test]
fn every_other_principal_is_refused_by_default() {
    for principal in [
        json!({"AWS": "210987654321"}),
        json!({"AWS": 210_987_654_321_u64}),
        json!({"aws": ["123456789012", "arn:aws:iam::210987654321:root"]}),
        json!({"AWS": "arn:aws:iam::210987654321:role/123456789012"}),
        json!({"AWS": "arn:aws-cn:iam::123456789012:root"}),
        json!({"AWS": "arn:aws:iam::cloudfront:user/CloudFront Origin Access Identity E1"}),
        json!({"AWS": "AROAEXAMPLEID"}),
        json!({"AWS": {"join": ["arn:aws:iam::210987654321:role/", {"arnOf": "roles.a"}]}}),
        json!({"Service": "ec2.amazonaws.com.example.com"}),
        json!({"CanonicalUser": "79a59df900b949e55d96a1e698fbaced"}),
        json!({"Federated": GITHUB}),
        json!({"Federated": "cognito-identity.amazonaws.com"}),
        json!({"Federated": "arn:aws:iam::123456789012:saml-provider/staff"}),
        json!({"Unheard": "123456789012"}),
    ] {
        assert_one_problem(&judge(&closed(), allow(principal)), "template parameter AllowedPrincipals");
    }
}

#[test]
fn only_a_literal_star_lets_everyone_in() {
    for statement in [
        allow(json!("*")),
        allow(json!(["*"])),
        allow(json!({"AWS": "*"})),
        allow(json!({"Service": "*"})),
        allow(json!({"Federated": "*"})),
        allow(json!({"AWS": "arn:aws:iam::*:root"})),
        allow(json!({"AWS": "arn:aws:iam::123456789012:role/*"})),
        json!({"effect": "allow", "PRINCIPAL": "*"}),
        json!({"Effect": "Deny", "effect": "Allow", "Principal": "*"}),
        json!({"Effect": "Allow", "NotPrincipal": {"AWS": "123456789012"}}),
    ] {
        assert_one_problem(&judge(&allowing(&["?", "**", "arn:*"], &[]), statement.clone()), "can let in anyone");
        assert_eq!(judge(&allowing(&["*"], &[]), statement), []);
    }
}

#[test]
fn a_listed_account_covers_its_roles_but_a_listed_role_not_its_account() {
    let (id, root, role) = ("210987654321", "arn:aws:iam::210987654321:root", "arn:aws:iam::210987654321:role/ci");
    let passes = |listed, name| judge(&allowing(&[listed], &[]), allow(json!({"AWS": name}))).is_empty();
    assert!(passes(id, root) && passes(root, id) && passes(id, role) && passes(role, role));
    assert!(!passes(role, root) && !passes(role, id) && !passes(id, "310987654321"));
    assert_one_problem(
        &judge(&allowing(&["123456789012"], &["*"]), allow(json!({"Federated": GITHUB}))),
        "AllowedPrincipals",
    );
}

fn github(condition: Value) -> Vec<Problem> {
    let mut statement = allow(json!({"Federated": GITHUB}));
    statement["Condition"] = condition;
    judge(&allowing(&[GITHUB], &["repo:acme/*:ref:main", "repo:solo/v?"]), statement)
}

#[test]
fn a_subject_passes_when_a_pattern_covers_all_that_it_matches() {
    for condition in [
        json!({"StringEquals": {SUBJECT: ["repo:acme/a:ref:main", "repo:solo/v1"]}}),
        json!({"StringLike": {SUBJECT.to_uppercase(): ["repo:acme/web-*:ref:main", "repo:solo/v?"]}}),
        json!({"StringEquals": {SUBJECT: "repo:acme/a:ref:main"}, "StringLike": {SUBJECT: "*"}}),
    ] {
        assert_eq!(github(condition), []);
    }
}

#[test]
fn a_subject_that_is_wider_missing_or_optional_is_refused() {
    let good = "repo:acme/a:ref:main";
    let wider =
        ["*", "repo:acme*/a:ref:main", "repo:acme/a:*", "repo:solo/v*", "repo:acme?a:ref:main", "repo:ACME/a:ref:main"];
    let variable = "repo:acme/${a:b, ':ref:main";
    let listed = wider.into_iter().chain([variable]).map(|subject| json!({"StringLike": {SUBJECT: [good, subject]}}));
    let loose = ["StringLikeIfExists", "ForAllValues:StringLike", "StringNotLike", "StringEqualsIgnoreCase"];
    let loose = loose.map(|operator| json!({operator: {SUBJECT: good}}));
    let other = [
        json!({}),
        json!({"StringLike": {SUBJECT: []}}),
        json!({"StringLike": {"other.example.com:sub": good}}),
        json!({"StringLike": {SUBJECT: good, SUBJECT.to_uppercase(): "*"}}),
    ];
    for condition in listed.chain(loose).chain(other) {
        assert_one_problem(&github(condition), "AllowedOidcSubjects");
    }
}

#[test]
fn saml_needs_no_subject_and_cognito_needs_its_pool() {
    let (saml, cognito) = ("arn:aws:iam::123456789012:saml-provider/staff", "cognito-identity.amazonaws.com");
    let guardrails = allowing(&[saml, cognito], &["eu-west-1:pool"]);
    assert_eq!(judge(&guardrails, allow(json!({"Federated": saml}))), []);
    let mut statement = allow(json!({"Federated": cognito}));
    assert_one_problem(&judge(&guardrails, statement.clone()), "cognito-identity.amazonaws.com:aud");
    statement["Condition"] = json!({"StringEquals": {"cognito-identity.amazonaws.com:aud": "eu-west-1:pool"}});
    assert_eq!(judge(&guardrails, statement), []);
}

#[test]
fn what_exists_is_off_limits_until_its_parameter_lists_it() {
    let mut spec = read(fixture("every-field.yaml"));
    spec.roles.remove("helper");
    let mut guardrails = allowing(&[GITHUB], &["repo:example-org/*"]);
    let hints: Vec<_> = guardrails.check(&spec, &account()).into_iter().filter_map(|problem| problem.hint).collect();
    assert_eq!(
        Vec::from_iter(hints.iter().filter_map(|hint| hint.rsplit(' ').next())),
        [
            "AllowedBoundaries",
            "ManagedFunctions",
            "ManagedInstances",
            "ManagedBuckets",
            "ManagedQueues",
            "ManagedTopics",
            "ManagedKeys",
            "ManagedServices",
            "ManagedGroups"
        ]
    );
    guardrails.allowed_boundaries = vec!["arn:aws:iam::123456789012:policy/web-*".into()];
    guardrails.managed_functions = vec!["arn:aws:lambda:eu-west-1:123456789012:function:orders-api".into()];
    guardrails.managed_instances = vec!["arn:aws:ec2:eu-west-1:123456789012:instance/*".into()];
    guardrails.managed_buckets = vec!["arn:aws:s3:::shop-assets".into()];
    let only = |service: &str, resource: &str| vec![format!("arn:aws:{service}:eu-west-1:123456789012:{resource}")];
    guardrails.managed_queues = only("sqs", "jobs.fifo");
    guardrails.managed_topics = only("sns", "news");
    guardrails.managed_keys = only("kms", "key/1234abcd-*");
    guardrails.managed_services = only("ecs", "service/prod/web");
    // As the console shows it, with the group's id.
    guardrails.managed_groups = only("autoscaling", "autoScalingGroup:0f8fad5b-d9cb:autoScalingGroupName/workers");
    assert_eq!(guardrails.check(&spec, &account()), []);
    let grant =
        read("bucketGrants: {a: {bucket: shop-assets, actions: s3:*, role: 'arn:aws:iam::210987654321:role/a'}}");
    assert_one_problem(&guardrails.check(&grant, &account()), "AllowedPrincipals");
}

#[test]
fn the_installations_own_resources_are_refused_whatever_the_lists_say() {
    let all = || vec!["*".to_owned()];
    let open =
        Guardrails { managed_functions: all(), adoptable: all(), passable_roles: all(), ..allowing(&["*"], &[]) };
    for text in [
        "functions: {a: {functionName: prod-plan, role: 'arn:aws:iam::123456789012:role/a'}}",
        "instanceProfiles: {a: {role: 'arn:aws:iam::123456789012:role/PROD-plan'}}",
        "roles: {a: {trust: 'arn:aws:iam::123456789012:role/prod-plan'}}",
        "roles: {a: {trust: ec2.amazonaws.com, policies: 'arn:aws:iam::123456789012:policy/prod-boundary'}}",
    ] {
        assert_one_problem(&open.check(&read(text), &account()), "part of the installation itself");
    }
    assert!(open.permit(GuardList::Adoptable, &open.boundary, &Section::Policies.at("a")).is_err());
    assert!(open.permit(GuardList::Boundaries, &open.boundary, &Section::Roles.at("a")).is_ok());
}

#[test]
fn the_path_vouches_only_for_this_accounts_entities_below_it() {
    let passes =
        |list, arn: &str| closed().permit(list, &format!("arn:aws:iam::{arn}"), &Section::Roles.at("a")).is_ok();
    for list in [GuardList::AttachableTargets, GuardList::PassableRoles, GuardList::Adoptable] {
        assert!(passes(list, "123456789012:role/settle/prod/eu-west-1/web/a"));
        assert!(!passes(list, "210987654321:role/settle/prod/eu-west-1/a"));
        assert!(!passes(list, "123456789012:role/x/settle/prod/eu-west-1/a"));
        assert!(!passes(list, "123456789012:role/settle/prod/eu-west-10/a"));
        assert!(!passes(list, "123456789012:user/settle/prod/eu-west-1/a"));
    }
    for list in [GuardList::Boundaries, GuardList::AttachablePolicies] {
        assert!(!passes(list, "123456789012:policy/settle/prod/eu-west-1/a"));
    }
    let long = read(format!("roles: {{a: {{trust: ec2.amazonaws.com, path: /{}/}}}}", "a".repeat(500)));
    assert_one_problem(&closed().check(&long, &account()), "shorten `path`");
}
