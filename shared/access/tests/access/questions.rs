//! Questions with patterns, and the assertions of a spec.

use serde_json::json;
use settle_access::{
    Context,
    Decision::{self, Allowed, Denied, Depends},
    Offline, Permissions,
    Quantifier::{self, All, Any},
    Question, Solver,
};

use crate::{allow, context, deny, generated::Generator, spec, under_default_boundary, when};

fn question(action: &str, resource: &str) -> Question {
    Question {
        action: action.into(),
        resource: Some(resource.into()).filter(|_| !resource.is_empty()),
        context: context(&[]),
    }
}

fn ask(role: &Permissions<'_>, quantifier: Quantifier, action: &str, resource: &str) -> Decision {
    Solver::new("aws").ask(role, &question(action, resource), quantifier).decision
}

#[test]
fn a_pattern_stands_for_all_or_for_any_and_no_resource_for_any_one() {
    let role = under_default_boundary(&[
        allow(json!(["s3:Get*", "s3:ListBucket"]), "arn:aws:s3:::shop/*"),
        deny("s3:*", "arn:aws:s3:::shop/secret/*"),
        allow(json!(["lambda:InvokeFunction", "iam:CreateUser", "ec2:DescribeVpcs", "sqs:NotListed"]), "*"),
        when(allow("kms:Decrypt", "*"), "StringEquals", "aws:RequestedRegion", "eu-west-1"),
    ]);
    for (action, resource, for_all, for_any) in [
        ("s3:GetObject", "arn:aws:s3:::shop/public/*", Allowed, Allowed),
        ("s3:GetObject", "arn:aws:s3:::shop/*", Denied, Allowed),
        ("s3:GetObject", "arn:aws:s3:::shop/secret/*", Denied, Denied),
        ("s3:GetObject", "", Allowed, Allowed),
        ("s3:Get*", "arn:aws:s3:::shop/a", Allowed, Allowed),
        ("s3:Get*", "", Denied, Allowed),
        ("s3:*", "arn:aws:s3:::shop/a", Denied, Allowed),
        ("s3:Delete*", "", Denied, Denied),
        // It is allowed only on objects, which it cannot act on.
        ("s3:ListBucket", "", Denied, Denied),
        ("iam:Create*", "", Denied, Denied),
        ("lambda:InvokeFunction", "*", Allowed, Allowed),
        ("lambda:InvokeFunction", "arn:aws:lambda:us-east-1:123456789012:function:settle-fn-*", Denied, Denied),
        ("ec2:DescribeVpcs", "arn:aws:ec2:us-east-1:123456789012:vpc/vpc-1", Allowed, Allowed),
        ("kms:Decrypt", "", Depends, Depends),
        ("sqs:*", "", Denied, Allowed),
        ("*", "*", Denied, Allowed),
    ] {
        let decisions = [All, Any].map(|quantifier| ask(&role, quantifier, action, resource));
        assert_eq!(decisions, [for_all, for_any], "{action} on {resource}");
    }
}

/// The solver and the evaluator share no logic above a scope, so each checks the other.
#[test]
fn the_example_in_an_answer_gets_the_verdict_that_the_answer_claims() {
    let (mut generator, mut seen) = (Generator::new(5), Vec::new());
    for _ in 0..150 {
        let (role, solver) = (generator.role().permissions(), Solver::new("aws"));
        for (action, resource) in
            [("s3:*Object", "arn:aws:s3:::shop/*"), ("sqs:SendMessage", "*"), ("s3:ListBucket", "")]
        {
            for quantifier in [All, Any] {
                let answer = solver.ask(&role, &question(action, resource), quantifier);
                let (action, resource) =
                    answer.because[0].strip_prefix("for example, ").unwrap().split_once(" on ").unwrap();
                assert_eq!(
                    role.evaluate(action, resource, &Context::default()).decision,
                    answer.decision,
                    "{answer:?} {role:?}"
                );
                seen.push(answer.decision);
            }
        }
        // No single request may contradict what was said of all.
        for request in (0..20).map(|_| generator.request()).filter(|it| it.resource.starts_with("arn:aws:s3:::shop/")) {
            let decision = role.evaluate(request.action, request.resource, &request.context()).decision;
            let quantifier = if decision == Allowed { Any } else { All };
            let opposite = if decision == Allowed { Denied } else { Allowed };
            assert_ne!(ask(&role, quantifier, "s3:*Object*", "arn:aws:s3:::shop/*"), opposite, "{request:?} {role:?}");
        }
    }
    assert!([Allowed, Denied, Depends].iter().all(|it| seen.iter().filter(|seen| *seen == it).count() > 50));
}

/// The failed ones and the open ones, each as its line and its message.
fn assertions(role: &str) -> [Vec<String>; 2] {
    let spec = spec(&format!(
        "bucketGrants:\n  logs: {{bucket: logs, role: app, actions: 's3:PutObject'}}\nroles:\n  app:\n    trust: ec2.amazonaws.com\n    \
         inlinePolicies:\n      own:\n        Statement:\n\
         \x20         - {{Effect: Allow, Action: ['sts:AssumeRole', 'iam:CreateUser'], Resource: '*'}}\n\
         \x20         - {{Effect: Allow, Action: 'sqs:*', Resource: {{join: ['arn:aws:sqs:*:', {{var: accountId}}, ':jobs']}}}}\n\
         \x20         - {{Effect: Allow, Action: 'kms:*', Resource: '*', Condition: {{StringEquals: {{'aws:RequestedRegion': a}}}}}}\n    \
         {role}"
    ));
    let assertions = Offline::new(&spec).assertions();
    [assertions.failed, assertions.open].map(|list| list.iter().map(ToString::to_string).collect())
}

#[test]
fn an_assertion_that_holds_offline_says_nothing() {
    for role in [
        "can: {action: 's3:PutObject', resource: 'arn:aws:s3:::logs/*'}",
        "can: {action: 'sts:AssumeRole', resource: {arnOf: roles.app}}",
        "can: {action: 'kms:Decrypt', context: {'aws:RequestedRegion': a}}",
        "cannot: [{action: 'iam:CreateUser'}, {action: 'kms:*', context: {'aws:RequestedRegion': []}}]",
    ] {
        assert_eq!(assertions(role), [[""; 0]; 2], "{role}");
    }
}

#[test]
fn an_assertion_fails_offline_only_if_no_installation_could_meet_it() {
    for (role, is_failed, says) in [
        ("can: {action: 'iam:CreateUser'}", true, "line 12, column 5: roles.app.can[0]: the role must be allowed"),
        ("can: {action: 'iam:CreateUser'}", true, "the role's boundary does not allow it"),
        ("cannot: {action: 's3:Put*'}", true, "statement Objects of bucketGrants.logs allows it"),
        ("can: {action: 'kms:Decrypt'}", false, "depends on aws:RequestedRegion"),
        ("can: {action: 'sts:AssumeRole', resource: 'arn:aws:iam::210987654321:role/a'}", false, "AssumableRoles"),
        (
            "can: {action: 'sqs:SendMessage', resource: 'arn:aws:sqs:eu-west-1:123456789012:jobs'}",
            false,
            "account and region",
        ),
        ("policies: 'arn:aws:iam::aws:policy/X'\n    can: {action: 'sns:Publish'}", false, "policy X was not read"),
    ] {
        let [failed, open] = assertions(role);
        let (found, other) = if is_failed { (failed, open) } else { (open, failed) };
        assert!(found.len() == 1 && found[0].contains(says) && other.is_empty(), "{role}: {found:?} {other:?}");
    }
}
