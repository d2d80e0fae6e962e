//! The cases for which iam-simulate is no oracle, and what an answer says.

use serde_json::{Value, json};
use settle_access::{
    Decision::{self, Allowed, Denied, Depends},
    Layer, Permissions,
};
use settle_spec::PolicyDocument;

use crate::{IAM, allow, context, deny, document, role, under_default_boundary, when, with};

const OBJECT: &str = "arn:aws:s3:::shop/logo.png";

fn decide(statements: &[Value], resource: &str, keys: &[&str]) -> Decision {
    role(statements).evaluate("s3:GetObject", resource, &context(keys)).decision
}

#[test]
fn a_resource_is_one_glob_over_the_whole_arn() {
    let function = "arn:aws:lambda:eu-west-1:123456789012:function:f";
    for (pattern, resource, decision) in [
        ("arn:aws:lambda:*:function:f", function, Allowed),
        ("arn:aws:lambda:*:*:function:f", &format!("{function}:1"), Denied),
        ("arn:aws:lambda:*:*:function:F", function, Denied),
        ("arn:aws:lambda", function, Allowed),
        ("arn:aws:lambda:eu-west-1", function, Allowed),
        ("arn:aws:lambda:us-east-1", function, Denied),
        ("arn:aws:s3:::shop", OBJECT, Denied),
        ("arn:aws:s3:::shop?logo.png", OBJECT, Allowed),
        ("arn:aws:s3:::shop/?", "arn:aws:s3:::shop/é", Allowed),
        ("arn:aws:s3:::*", "*", Denied),
    ] {
        assert_eq!(decide(&[allow("S3:getobject", pattern)], resource, &[]), decision, "{pattern} on {resource}");
    }
    let outside = json!({"Effect": "Allow", "Action": "s3:*", "NotResource": "arn:aws:s3:::*"});
    assert_eq!(decide(&[outside], "*", &[]), Allowed);
}

#[test]
fn a_variable_is_literal_text_and_an_absent_one_matches_nothing() {
    let (home, team) = ("arn:aws:s3:::shop/${aws:PrincipalTag/team}/*", "aws:PrincipalTag/team");
    let outside = json!({"Effect": "Allow", "Action": "s3:*", "NotResource": home});
    let unequal = when(allow("s3:*", "*"), "StringNotEquals", "s3:prefix", "${aws:PrincipalTag/team}");
    for (statement, resource, keys, decision) in [
        (allow("s3:*", home), "arn:aws:s3:::shop/red/a", &["aws:principaltag/TEAM=red"][..], Allowed),
        (allow("s3:*", home), "arn:aws:s3:::shop/red/a", &["aws:PrincipalTag/team=*"], Denied),
        (allow("s3:*", home), "arn:aws:s3:::shop/red/a", &[team], Denied),
        (allow("s3:*", home), "arn:aws:s3:::shop/red/a", &[], Depends),
        (allow("s3:*", home), "arn:aws:s3:::other/red/a", &[], Denied),
        (outside.clone(), "arn:aws:s3:::shop//a", &[team], Allowed),
        (outside, "arn:aws:s3:::shop/red/a", &[], Depends),
        (allow("s3:*", "arn:aws:${a:b}:::shop/*"), OBJECT, &["a:b=s3"], Depends),
        // iam-simulate misses a variable that is the whole of the last field.
        (allow("s3:*", "arn:aws:sqs:*:*:${aws:userid}"), "arn:aws:sqs:a:1:me", &["aws:userid=me"], Allowed),
        (unequal, OBJECT, &[team, "s3:prefix="], Allowed),
        (allow("s3:*", "arn:aws:s3:::shop/${aws:username, 'logo'}.png"), OBJECT, &[], Allowed),
        (allow("s3:*", "arn:aws:s3:::shop/${aws:username}*"), OBJECT, &[], Denied),
        (allow("s3:*", "arn:aws:s3:::shop/${*}"), OBJECT, &[], Denied),
        (allow("s3:*", "arn:aws:s3:::shop/${*}${?}${$}"), "arn:aws:s3:::shop/*?$", &[], Allowed),
    ] {
        assert_eq!(decide(std::slice::from_ref(&statement), resource, keys), decision, "{statement} with {keys:?}");
    }
}

#[test]
fn the_old_version_has_no_variables() {
    let old =
        PolicyDocument(json!({"Version": "2008-10-17", "Statement": allow("s3:*", "arn:aws:s3:::${aws:userid}")}));
    let role = with(Permissions::of_role(), Layer::Identity, old);
    let decide = |resource| role.evaluate("s3:ListBucket", resource, &context(&["aws:userid=me"])).decision;
    assert_eq!([decide("arn:aws:s3:::me"), decide("arn:aws:s3:::${aws:userid}")], [Denied, Allowed]);
}

#[test]
fn each_operator_follows_the_guide() {
    for (operator, wanted, keys, decision) in [
        ("ArnLike", "arn:aws:sns:*:topic", &["k:k=arn:aws:sns:eu-west-1:1:topic"][..], Denied),
        ("ArnEquals", "arn:aws:sns:*:*:top*", &["k:k=arn:aws:sns:eu-west-1:1:topic:more"], Allowed),
        ("ArnLike", "arn:aws:sns:*:1:topic", &["k:k=arn:aws:sns:eu-west-1:2:x:1:topic"], Denied),
        ("ForAllValues:StringEquals", "a", &["k:k"], Allowed),
        ("ForAnyValue:StringNotEquals", "a", &["k:k"], Denied),
        ("ForAnyValue:StringEqualsIfExists", "a", &["k:k"], Denied),
        ("ForAnyValue:StringNotEquals", "a", &["k:k=a", "k:k=b"], Allowed),
        ("ForAllValues:StringNotEquals", "a", &["k:k=a", "k:k=b"], Denied),
        ("StringEquals", "a*", &["k:k=ab"], Denied),
        ("DateLessThan", "2027-01-01", &["k:k=2027-01-01T00:30:00+01:00"], Allowed),
        ("DateEquals", "1798761600", &["k:k=2027-01-01T00:00:00Z"], Allowed),
        ("NumericLessThan", "10", &["k:k=ten"], Denied),
        ("IpAddress", "2001:db8::/32", &["k:k=2001:db8::1"], Allowed),
        ("IpAddress", "10.0.0.1", &["k:k=10.0.0.1"], Allowed),
        ("BinaryEquals", "QQ==", &["k:k=QQ=="], Allowed),
        ("Null", "true", &[], Depends),
        ("OperatorOfTheFuture", "a", &["k:k=a"], Depends),
    ] {
        let statement = when(allow("s3:*", "*"), operator, "k:k", wanted);
        assert_eq!(decide(&[statement], OBJECT, keys), decision, "{operator} {wanted} with {keys:?}");
    }
}

#[test]
fn an_answer_names_the_statement_or_the_key_that_decides() {
    let mut named = deny("s3:DeleteObject", "*");
    named["Sid"] = "KeepAll".into();
    let statements =
        [allow("s3:*", "*"), named, when(deny("s3:PutObject", "*"), "Bool", "aws:SecureTransport", "false")];
    let role = with(role(&statements), Layer::Boundary, document(&[allow(json!(["s3:*Object", "sqs:*"]), "*")]));
    for (action, decision, because) in [
        ("s3:GetObject", Allowed, "statement 1 of own allows it; statement 1 of the boundary allows it"),
        ("s3:DeleteObject", Denied, "statement KeepAll of own denies it"),
        ("s3:PutObject", Depends, "whether statement 3 of own denies it depends on aws:SecureTransport"),
        ("s3:GetObjectAcl", Denied, "the role's boundary does not allow it"),
        ("sqs:NotInTheCatalogue", Denied, "no statement of the role's policies allows it"),
    ] {
        let answer = role.evaluate(action, OBJECT, &context(&[]));
        assert_eq!((answer.decision, answer.because.join("; ")), (decision, because.into()), "{action}");
    }
}

#[test]
fn an_unread_policy_leaves_open_all_that_no_deny_or_boundary_decides() {
    let mut role = under_default_boundary(&[allow("s3:GetObject", "*"), deny("s3:PutObject", "*")]);
    role.add(Layer::Identity, "policy Theirs", None);
    let answer = |action| role.evaluate(action, OBJECT, &context(&[]));
    assert_eq!(answer("s3:GetObject").because, ["policy Theirs was not read, and may allow or deny it"]);
    let decisions = ["s3:GetObject", "s3:DeleteObject", "s3:PutObject", "iam:CreateUser"].map(|it| answer(it).decision);
    assert_eq!(decisions, [Depends, Depends, Denied, Denied]);
}

#[test]
fn the_system_tag_is_absent_unless_the_request_gives_it() {
    let role = under_default_boundary(&[allow("*", "*")]);
    let decide = |action, resource: &str, keys| role.evaluate(action, resource, &context(keys)).decision;
    assert_eq!(decide("s3:GetObject", OBJECT, &[]), Allowed);
    assert_eq!(decide("s3:GetObject", OBJECT, &["aws:ResourceTag/settle:system=other"]), Denied);
    assert_eq!(decide("sts:AssumeRole", &format!("{IAM}:role/settle/settle/us-east-1/app"), &[]), Allowed);
    assert_eq!(decide("sts:AssumeRole", &format!("{IAM}:role/admin"), &[]), Denied);
}
