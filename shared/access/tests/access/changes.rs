//! Gains and losses, by effect.

use serde_json::{Value, json};
use settle_access::{AccessChange, Decision, Layer, Permission, Permissions, Solver};
use settle_spec::wildcard_match;

use crate::{
    IAM, allow, deny, document,
    generated::{Generator, Request},
    role, under_default_boundary, when, with,
};

const SHOP: &str = "arn:aws:s3:::shop/*";
const SECRET: &str = "arn:aws:s3:::shop/secret/*";

fn compare(before: &Permissions<'_>, after: &Permissions<'_>) -> AccessChange {
    Solver::new("aws").compare(before, after)
}

fn said(permissions: &[Permission]) -> Vec<String> {
    permissions.iter().map(Permission::to_string).collect()
}

/// The gains, which must be the losses of the way back.
fn gains(before: &[Value], after: &[Value]) -> Vec<String> {
    let (change, back) = (compare(&role(before), &role(after)), compare(&role(after), &role(before)));
    assert_eq!((&change.not_compared, &change.gains), (&None, &back.loses));
    said(&change.gains)
}

#[test]
fn a_rewrite_with_the_same_effect_changes_nothing() {
    let conditional = |action| when(allow(action, SHOP), "Bool", "aws:SecureTransport", "true");
    let before =
        role(&[allow(json!(["s3:GetObject", "s3:PutObject"]), json!([SHOP, SECRET])), conditional("s3:Delete*")]);
    let after = role(&[conditional("S3:delete*"), conditional("s3:DeleteObject"), allow("s3:PutObject", SHOP)]);
    let after = with(after, Layer::Identity, document(&[allow("s3:getobject", SHOP), deny("sqs:*", "*")]));
    assert_eq!(compare(&before, &after), AccessChange::default());
}

#[test]
fn a_gain_is_said_with_the_policys_own_patterns() {
    let read = || allow("s3:GetObject", SHOP);
    assert_eq!(gains(&[], &[read()]), [format!("s3:GetObject on {SHOP}")]);
    assert_eq!(
        gains(&[allow("s3:GetObject", SECRET)], &[read()]),
        [format!("s3:GetObject on {SHOP} (except {SECRET})")]
    );
    assert_eq!(gains(&[read(), deny("s3:*", SECRET)], &[read()]), [format!("s3:GetObject on {SECRET}")]);
    assert_eq!(gains(&[allow("sqs:Get*", "*")], &[allow("sqs:*", "*")]), ["sqs:* (except sqs:Get*) on *"]);
    assert_eq!(gains(&[allow("sqs:*", "*"), deny("sqs:Delete*", "*")], &[allow("sqs:*", "*")]), ["sqs:Delete* on *"]);
    assert_eq!(gains(&[read()], &[read(), allow("s3:NotYetListed", SHOP)]), [format!("s3:NotYetListed on {SHOP}")]);
    // Each action is named only with the resources that it can act on.
    let both = allow(json!(["s3:GetObject", "s3:ListBucket"]), json!(["arn:aws:s3:::shop", SHOP]));
    assert_eq!(gains(&[], &[both]), [format!("s3:GetObject on {SHOP}"), "s3:ListBucket on arn:aws:s3:::shop".into()]);
}

#[test]
fn two_patterns_together_can_cover_a_third() {
    let pieces = allow("s3:GetObject", json!(["arn:aws:s3:::shop/a", "arn:aws:s3:::shop/a?*"]));
    assert_eq!(gains(std::slice::from_ref(&pieces), &[allow("s3:GetObject", "arn:aws:s3:::shop/a*")]), [""; 0]);
}

#[test]
fn a_changed_condition_is_a_possible_change_and_never_none() {
    let in_region = |region| when(allow("sqs:SendMessage", "*"), "StringEquals", "aws:RequestedRegion", region);
    let test = |region| format!("aws:RequestedRegion StringEquals {region}");
    let expected = format!("sqs:SendMessage on * when {}; unless {}", test("b"), test("a"));
    assert_eq!(gains(&[in_region("a")], &[in_region("b")]), [expected]);
    assert_eq!(
        gains(&[in_region("a")], &[allow("sqs:SendMessage", "*")]),
        [format!("sqs:SendMessage on * unless {}", test("a"))]
    );
    assert_eq!(gains(&[allow("sqs:SendMessage", "*")], &[in_region("a")]), [""; 0]);
    let home = "arn:aws:s3:::shop/${aws:userid}/*";
    assert_eq!(
        gains(&[], &[allow("s3:GetObject", home)]),
        [format!("s3:GetObject on {home} when the resource is {home}")]
    );
}

#[test]
fn what_the_boundary_stops_is_listed_apart_and_is_no_gain() {
    let asked = [allow(json!(["iam:CreateUser", "iam:GetUser", "iam:PassRole", "logs:PutLogEvents"]), "*")];
    let change = compare(&under_default_boundary(&[]), &under_default_boundary(&asked));
    let path = format!("{IAM}:role/settle/settle/us-east-1/*");
    let mut gains = said(&change.gains);
    gains.sort();
    assert_eq!(gains, ["iam:GetUser on *".into(), format!("iam:PassRole on {path}"), "logs:PutLogEvents on *".into()]);
    let mut blocked = said(&change.blocked);
    blocked.sort();
    assert_eq!(blocked, ["iam:CreateUser on *".into(), format!("iam:PassRole on * (except {path})")]);
}

#[test]
fn an_action_that_changes_only_on_resources_of_the_wrong_type_is_counted() {
    let change = compare(&role(&[]), &role(&[allow("s3:ListBucket", SHOP)]));
    assert_eq!(change, AccessChange { inapplicable: 1, ..AccessChange::default() });
}

#[test]
fn the_installations_own_resources_count_as_lost_only_where_they_are_named_and_always_as_gained() {
    let lost = |statement: Value| {
        let statements = [statement];
        said(&Solver::new("aws").lost_to_boundary(&role(&statements), &under_default_boundary(&statements)).unwrap())
    };
    assert_eq!(lost(allow(json!(["logs:*", "lambda:InvokeFunction", "s3:*", "ec2:CreateTags"]), "*")), [""; 0]);
    let artifacts = "arn:aws:s3:::aws-sam-cli-managed-default-1/*";
    assert_eq!(lost(allow("s3:PutObject", artifacts)), [format!("s3:PutObject on {artifacts}")]);

    let invoke = [allow("lambda:InvokeFunction", "*")];
    let gained = said(&compare(&under_default_boundary(&invoke), &role(&invoke)).gains);
    assert!(gained.iter().any(|gain| gain.ends_with("function:settle-fn-*")), "{gained:?}");
}

#[test]
fn an_adoption_loses_only_what_the_role_has_and_the_spec_still_asks_for() {
    let has = role(&[allow(json!(["iam:CreateUser", "iam:DeleteUser", "s3:GetObject"]), "*")]);
    let asks = under_default_boundary(&[allow(json!(["iam:Create*", "iam:TagUser", "s3:GetObject"]), "*")]);
    assert_eq!(said(&Solver::new("aws").lost_to_boundary(&has, &asks).unwrap()), ["iam:CreateUser on *"]);
}

#[test]
fn an_unread_policy_or_one_built_to_be_costly_is_not_compared() {
    let mut unread = role(&[]);
    unread.add(Layer::Identity, "policy Theirs", None);
    assert_eq!(compare(&role(&[]), &unread).not_compared.unwrap(), "policy Theirs could not be read");

    // To be outside each of these is to be inside one of its two items, which makes 2^24 cases.
    let outside =
        |n| json!({"Effect": "Deny", "Action": "s3:*", "NotResource": [format!("*a{n}*"), format!("*b{n}*")]});
    let costly: Vec<_> = (0..24).map(outside).chain([allow("s3:GetObject", "*")]).collect();
    let change = compare(&role(&[]), &role(&costly));
    assert!(change.not_compared.is_some_and(|why| why.contains("overlapping patterns")) && change.gains.is_empty());
}

#[test]
fn only_those_whom_a_trust_newly_lets_in_are_named() {
    let trust =
        |effect, principal: Value| json!({"Effect": effect, "Principal": principal, "Action": "sts:AssumeRole"});
    let (ec2, partner) = (json!({"Service": "ec2.amazonaws.com"}), json!({"AWS": "210987654321"}));
    let with_id = when(trust("Allow", partner.clone()), "StringEquals", "sts:ExternalId", "x");
    let newly = |before: &[Value], after: &[Value]| {
        let trusted = Solver::new("aws").trusted_only_by(Some(&document(after)), Some(&document(before))).unwrap();
        Vec::from_iter(trusted.into_iter().map(|it| format!("{} {}", it.principal, it.condition.unwrap_or_default())))
    };
    let (base, root) = (trust("Allow", ec2), trust("Allow", json!({"AWS": "arn:aws:iam::210987654321:root"})));
    assert_eq!(newly(&[base.clone(), root], &[trust("Allow", partner.clone()), base.clone()]), [""; 0]);
    assert_eq!(newly(std::slice::from_ref(&base), &[base.clone(), trust("Allow", json!("*"))]), ["* "]);
    assert_eq!(
        newly(&[with_id], &[trust("Allow", partner.clone())]),
        ["210987654321 unless sts:ExternalId StringEquals x"]
    );
    let open = trust("Allow", partner.clone());
    assert_eq!(newly(&[open.clone(), trust("Deny", partner)], &[open]), ["210987654321 "]);
}

fn lists(permissions: &[Permission], request: &Request) -> bool {
    let is_action = |pattern: &String| wildcard_match(&pattern.to_lowercase(), &request.action.to_lowercase());
    let is_resource =
        |pattern: &String| wildcard_match(&pattern.replace("${aws:PrincipalTag/team}", "*"), request.resource);
    permissions.iter().any(|it| {
        is_action(&it.action)
            && !it.except_actions.iter().any(is_action)
            && is_resource(&it.resource)
            && !it.except_resources.iter().any(|it| !it.contains("${") && is_resource(it))
    })
}

#[test]
fn each_random_request_whose_verdict_changes_is_reported() {
    let (mut generator, mut changed, mut unchanged_roles) = (Generator::new(3), 0, 0);
    for _ in 0..60 {
        let old = generator.role();
        let new = generator.edited(&old);
        let (before, after) = (old.permissions(), new.permissions());
        let change = compare(&before, &after);
        assert_eq!(change.not_compared, None);
        unchanged_roles += usize::from(change.gains.is_empty() && change.loses.is_empty());
        for request in (0..150).map(|_| generator.request()) {
            let is_allowed = |role: &Permissions| {
                role.evaluate(request.action, request.resource, &request.context()).decision == Decision::Allowed
            };
            if is_allowed(&before) != is_allowed(&after) {
                let list = if is_allowed(&after) { &change.gains } else { &change.loses };
                assert!(lists(list, &request), "{request:?} is not in {list:?}\n{old:?}\n{new:?}");
                changed += 1;
            }
        }
    }
    assert!(changed > 300 && unchanged_roles > 5, "{changed} requests, {unchanged_roles} roles");
}
