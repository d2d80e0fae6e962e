use std::fs;

use serde_json::{Value, json};
use settle_access::Offline;
use settle_spec::{Finding, STARTER};

use crate::{allow, deny, document, spec, when};

fn findings(text: &str) -> Vec<Finding> {
    Offline::new(&spec(text)).findings()
}

/// Each finding of a role with this one statement, as `CODE: MESSAGE (HINT)`.
fn about(statement: Value) -> Vec<String> {
    let role = json!({"trust": "ec2.amazonaws.com", "inlinePolicies": {"own": document(&[statement])}});
    let findings = findings(&json!({"roles": {"app": role}}).to_string());
    findings.iter().map(|it| format!("{}: {} ({})", it.code.name(), it.message, it.hint)).collect()
}

const OTHER_ACCOUNT: &str = "arn:aws:iam::210987654321:role/reader";

#[test]
fn each_mistake_gets_one_finding_with_its_fix() {
    let not_action = json!({"Effect": "Allow", "NotAction": "s3:*", "Resource": "*"});
    for (statement, code, says) in [
        (allow("s3:GetObjcet", "*"), "unknown-action", "did you mean s3:GetObject?"),
        (deny("s3:HeadObject", "*"), "unknown-action", "did you mean s3:GetObject?"),
        (allow("dynamdb:GetItem", "*"), "unknown-action", "did you mean dynamodb:GetItem?"),
        (allow("s3:Fetch*", "*"), "unknown-action", "matches no action"),
        (allow("nosuchservice:Do", "*"), "unknown-action", "iamdata"),
        (allow("s3:ListBucket", "arn:aws:s3:::shop/*"), "resource-mismatch", "s3:::<BucketName>"),
        (deny("s3:GetObject", "arn:aws:s3:::shop"), "resource-mismatch", "<BucketName>/<ObjectName>"),
        (allow("sqs:SendMessage", "arn:aws:sns:*:*:news"), "resource-mismatch", "cannot act on any"),
        (allow("ec2:DescribeVpcs", "arn:aws:ec2:*:*:vpc/*"), "resource-mismatch", "probably"),
        (allow("sts:AssumeRole", OTHER_ACCOUNT), "outside-boundary", "AssumableRoles"),
        (allow("sts:AssumeRole", "arn:aws:iam::*:role/reader*"), "outside-boundary", "has no effect"),
        (allow("sts:AssumeRole", "*"), "outside-boundary", "except on arn:aws:iam::????????????:role/settle/"),
        (allow("iam:CreateServiceLinkedRole", "*"), "outside-boundary", "ServiceLinkedRoles"),
        (allow("iam:PassRole", "arn:aws:iam::123456789012:role/old"), "outside-boundary", "AllowedBoundaries"),
        (allow("iam:Delete*", "*"), "outside-boundary", "takes iam:Delete* away"),
        (when(allow("iam:CreateUser", "*"), "Bool", "aws:SecureTransport", "true"), "outside-boundary", "no effect"),
        (allow("s3:PutObject", "arn:aws:s3:::aws-sam-cli-managed-default-1/*"), "outside-boundary", "no effect"),
        (allow("*", "*"), "broad-grant", "the default boundary leaves"),
        (allow("iam:PassRole", "*"), "broad-grant", "iam:PassedToService"),
        (not_action, "broad-grant", "every action but"),
        (
            when(allow("s3:*", "*"), "ForAllValues:StringEquals", "aws:CalledVia", "a"),
            "unguarded-for-all-values",
            "Null",
        ),
    ] {
        let found = about(statement.clone());
        assert!(found.len() == 1 && found[0].starts_with(code) && found[0].contains(says), "{statement}: {found:?}");
    }
}

#[test]
fn what_is_right_gets_none() {
    let guarded = when(allow("s3:*", "*"), "ForAllValues:StringEquals", "aws:CalledVia", "a");
    for statement in [
        allow(json!(["s3:GetObject", "S3:listbucket"]), json!(["arn:aws:s3:::shop", "arn:aws:s3:::shop/*"])),
        allow(json!(["s3:GetObject", "s3:ListBucket"]), "arn:aws-cn:s3:::shop*"),
        allow("s3:*", "arn:aws:s3:::shop/${aws:username}/*"),
        allow("s3:GetObject", "arn:aws:s3:::shop/${aws:PrincipalTag/team}"),
        allow(json!(["logs:CreateLogGroup", "logs:PutLogEvents"]), "arn:aws:logs:*:*:log-group:/app:*"),
        allow(json!(["lambda:InvokeFunction", "ec2:CreateTags", "iam:GetRole", "dynamodb:*"]), "*"),
        allow("lambda:InvokeFunction", "arn:aws:lambda:eu-west-1:123456789012:function:f:live"),
        allow(json!(["iam:PassRole", "sts:AssumeRole"]), json!({"arnOf": "roles.app"})),
        allow("iam:PassRole", "arn:aws:iam::123456789012:role/settle/settle/eu-west-1/other"),
        when(allow("*", "*"), "StringEquals", "aws:ResourceTag/team", "red"),
        when(allow("s3:*", "*"), "ForAllValues:StringEquals", "aws:TagKeys", "a"),
        when(guarded, "Null", "aws:CalledVia", "false"),
        deny("*", "*"),
    ] {
        assert_eq!(about(statement.clone()), [""; 0], "{statement}");
    }
}

const MISTAKEN: &str = "\
vars: {stage: dev}
policies:
  read:
    description: For ${stage}
    document:
      Statement:
        Effect: Allow
        Action:
          - s3:GetObject
          - iam:CreateUser
        Resource: ['arn:aws:s3:::shop-${stage}/${aws:userid}', '*']
roles:
  app:
    trust: ec2.amazonaws.com
    policies: read
    cannot: [{action: s3:DeleteObjcet}]
    inlinePolicies:
      text: '{\"Statement\": {\"Effect\": \"Allow\", \"Action\": \"s3:Nope\", \"Resource\": \"*\",
        \"Condition\": {\"StringEquals\": {\"s3:prefix\": \"${region}\"}}}}'
bucketGrants:
  logs: {bucket: logs, role: app, actions: s3:PutObject, prefixes: ['${stage}/']}
";

fn in_short(text: &str) -> Vec<String> {
    let line = |it: &Finding| format!("{} {} {}", it.place.unwrap().line, it.resource, it.code.name());
    findings(text).iter().map(line).collect()
}

#[test]
fn findings_come_in_the_order_of_the_text_each_with_its_line() {
    let expected = [
        "4 policies.read stray-variable",
        "10 policies.read outside-boundary",
        "11 policies.read stray-variable",
        "16 roles.app unknown-action",
        "18 roles.app stray-variable",
        "18 roles.app unknown-action",
        "21 bucketGrants.logs stray-variable",
    ];
    assert_eq!(in_short(MISTAKEN), expected);
    let found = findings(MISTAKEN);
    assert_eq!(found[1].path, "policies.read.document.Statement[0].Action[1]");
    let place = found[1].place.unwrap();
    assert_eq!(&MISTAKEN[place.offset..][..place.length], "iam:CreateUser");
    assert_eq!(found[2].hint, r#"write {join: ["arn:aws:s3:::shop-", {var: stage}, "/${aws:userid}"]}"#);
}

#[test]
fn a_role_or_a_policy_can_ignore_its_own_findings() {
    let ignoring = |at: &str, codes: &str| in_short(&MISTAKEN.replace(at, &format!("{at}    ignore: [{codes}]\n")));
    let of_policy = ignoring("  read:\n", "stray-variable, outside-boundary");
    assert!(of_policy.len() == 4 && of_policy.iter().all(|it| !it.contains("policies.read")), "{of_policy:?}");
    let of_role = ignoring("  app:\n", "stray-variable, outside-boundary, unknown-action");
    assert!(of_role.len() == 3 && of_role.iter().all(|it| it.ends_with("stray-variable")), "{of_role:?}");
}

#[test]
fn a_spec_full_of_mistakes_gets_a_hundred_findings() {
    let actions = Vec::from_iter((0..400).map(|number| format!("s3:No{number}")));
    assert_eq!(about(allow(actions, "*")).len(), 100);
}

#[test]
fn no_example_has_a_finding_or_an_assertion_that_is_not_met() {
    let files =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap().map(|it| it.unwrap().path());
    let specs = files.filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    let texts: Vec<_> = specs.map(|path| fs::read_to_string(path).unwrap()).chain([STARTER.into()]).collect();
    assert!(texts.len() > 10);
    for text in texts {
        let spec = spec(&text);
        let (offline, name) = (Offline::new(&spec), &spec.name);
        let assertions = offline.assertions();
        assert_eq!((offline.findings(), assertions.failed, assertions.open), (vec![], vec![], vec![]), "{name}");
    }
}
