//! The roles, users and providers that a grant or a trust names.

use serde_json::{Value, json};
use settle_core::{Kind, api::Status, limits::RECENT};
use settle_sim::{
    Sim,
    account::{BARE_BUCKET, LEGACY_ROLE, create_outside_role},
    aws::{Subject, iam_arn},
    sleep,
};

use crate::support::*;

const OTHER_ACCOUNT: &str = "111122223333";
const GITHUB: &str = "arn:aws:iam::123456789012:oidc-provider/token.actions.githubusercontent.com";
const SAML: &str = "arn:aws:iam::123456789012:saml-provider/staff";

fn grant(role: &str) -> Value {
    json!({"bucket": BARE_BUCKET, "role": role, "actions": ["s3:GetObject"]})
}

fn new_role_with_a_grant() -> Value {
    json!({"roles": {"app": {"name": "app", "trust": ["ec2.amazonaws.com"]}}, "bucketGrants": {"app": grant("app")}})
}

fn is_granted(sim: &Sim, role: &str) -> bool {
    sim.world().aws.facts_of(&Subject::Bucket(BARE_BUCKET.into())).iter().any(|fact| fact.contains(role))
}

fn shows_an_id(sim: &Sim) -> bool {
    sim.world().aws.truly(|aws| aws.get_bucket_policy(BARE_BUCKET)).unwrap().contains("AROA")
}

async fn another_deployment_grants(sim: &Sim) {
    ends(sim, "b", sim.order("b", &json!({"bucketGrants": {"old": grant(LEGACY_ROLE)}})), Status::Succeeded).await;
}

fn allow_every_principal(sim: &Sim) {
    let guardrails = &mut sim.world().installation.guardrails;
    (guardrails.allowed_principals, guardrails.allowed_oidc_subjects) = (vec!["*".into()], vec!["*".into()]);
}

#[test]
fn a_role_that_is_read_back_as_its_id_keeps_its_grants_and_is_no_drift() {
    story(async |sim| {
        sim.world().aws.shows_ids_for = 3_000_000;
        let edits = json!({"bucketGrants.second": grant(LEGACY_ROLE), "roles.next.trust": [{"arnOf": "roles.app"}]});
        apply(sim, &with(&new_role_with_a_grant(), edits)).await;
        another_deployment_grants(sim).await;
        sleep(u64::from(RECENT) * 1000).await;
        assert!(shows_an_id(sim) && is_granted(sim, "/app"));
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
    });
}

#[test]
fn another_deployment_does_not_drop_the_grant_of_a_run_under_way() {
    story(async |sim| {
        sim.world().aws.shows_ids_for = 200_000;
        let run = start(sim, &with(&new_role_with_a_grant(), json!({"options.settle": 120}))).await;
        until(sim, "s3:PutBucketPolicy").await;
        another_deployment_grants(sim).await;
        assert!(shows_an_id(sim) && is_granted(sim, "/app"));
        assert_eq!(sim.follow(&run).await.status, Status::Succeeded);
    });
}

/// A statement as an earlier release or another installation wrote it, of which the table knows nothing.
fn grant_without_a_record(sim: &Sim) {
    sim.world().aws.truly(|aws| {
        create_outside_role(aws, "other", "/", &["ec2"]).unwrap();
        let statement = json!({
            "Sid": "Settle0123456789abcdefObjects", "Effect": "Allow", "Action": "s3:GetObject", "Resource": "*",
            "Principal": {"AWS": iam_arn("role", "/", "other")},
        });
        aws.put_bucket_policy(BARE_BUCKET, &json!({"Statement": [statement]}).to_string()).unwrap();
    });
}

#[test]
fn a_grant_of_unknown_origin_is_dropped_only_if_s3_keeps_refusing_its_id() {
    for is_deleted in [false, true] {
        story(async |sim| {
            sleep(1000).await;
            sim.world().aws.shows_ids_for = 30_000;
            grant_without_a_record(sim);
            if is_deleted {
                sim.world().aws.truly(|aws| aws.delete_role("other")).unwrap();
            }
            assert!(shows_an_id(sim));
            another_deployment_grants(sim).await;
            assert_eq!(is_granted(sim, "/other"), !is_deleted);
        });
    }
}

#[test]
fn the_grant_of_a_deleted_role_is_dropped_and_does_not_pass_to_a_new_role_of_its_name() {
    for (age, is_made_again) in [(0, false), (RECENT, false), (0, true), (RECENT, true)] {
        story(async |sim| {
            apply(sim, &new_role_with_a_grant()).await;
            sleep(u64::from(age) * 1000).await;
            sim.world().as_vandal(NAME, |aws| {
                aws.delete_role("app").unwrap();
                if is_made_again {
                    create_outside_role(aws, "app", settle_sim::account::PATH, &["ec2"]).unwrap();
                }
            });
            sleep(5_000).await;
            another_deployment_grants(sim).await;
            assert!(!is_granted(sim, "/app") && is_granted(sim, LEGACY_ROLE));
        });
    }
}

#[test]
fn a_role_of_another_account_is_granted_without_a_lookup() {
    story(async |sim| {
        allow_every_principal(sim);
        let (before, reader) = (facts(sim), format!("arn:aws:iam::{OTHER_ACCOUNT}:role/reader"));
        apply(sim, &json!({"bucketGrants": {"read": grant(&reader)}})).await;
        assert!(is_granted(sim, &reader));
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
        destroy(sim).await;
        assert_eq!((facts(sim), sim.world().usage.calls_to("iam:GetRole")), (before, 0));
    });
}

#[test]
fn a_local_role_does_not_pass_for_its_namesake_in_another_account() {
    story(async |sim| {
        allow_every_principal(sim);
        let spec = json!({
            "roles": {"old": {"name": "old-role-a", "adopt": true, "trust": ["ec2.amazonaws.com"]},
                      "app": {"name": "app", "trust": ["ec2.amazonaws.com"]}},
            "bucketGrants": {"read": grant(&format!("arn:aws:iam::{OTHER_ACCOUNT}:role/app"))},
        });
        let (_, writes) = writes_of(sim, apply(sim, &spec)).await;
        let waited = writes.times("s3:PutBucketPolicy")[0].saturating_sub(writes.times("iam:CreateRole")[0]);
        assert!(waited < 500, "the grant waited for the local role: {writes:?}");
    });
}

fn trusting(principal: Value) -> Value {
    let statement = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": principal});
    json!({"roles": {"app": {"trustPolicy": {"Statement": [statement]}}}})
}

#[test]
fn a_plan_says_which_trusted_principal_of_this_account_is_absent() {
    for (kind, absent) in [
        ("AWS", "arn:aws:iam::123456789012:role/nobody"),
        ("AWS", "arn:aws:iam::123456789012:role/wrong-path/legacy"),
        ("AWS", "arn:aws:iam::123456789012:user/legacy"),
        ("AWS", "arn:aws:sts::123456789012:assumed-role/nobody/session"),
    ] {
        story(async |sim| {
            allow_every_principal(sim);
            let plan = sim.plan(NAME, &sim.order(NAME, &trusting(json!({kind: absent})))).await;
            let fault = plan.expect_err(absent).fault;
            assert_eq!((fault.kind, fault.resource.as_deref()), (Kind::Invalid, Some("roles.app")));
            assert!(fault.message.contains(&format!("{absent} does not exist")), "{fault:?}");
        });
    }
}

#[test]
fn a_trust_may_name_what_exists_what_the_spec_creates_and_what_cannot_be_looked_up() {
    story(async |sim| {
        allow_every_principal(sim);
        sim.world().aws.identity_providers.extend([GITHUB, SAML].map(String::from));
        let principals = json!({
            "Federated": [GITHUB, SAML, "accounts.google.com", format!("arn:aws:iam::{OTHER_ACCOUNT}:saml-provider/x")],
            "AWS": [
                LEGACY_ROLE, iam_arn("user", "/", "shared"), iam_arn("role", settle_sim::account::PATH, "own"),
                "arn:aws:iam::123456789012:root", "arn:aws:sts::123456789012:assumed-role/legacy/session",
                format!("arn:aws:iam::{OTHER_ACCOUNT}:role/nobody"),
            ],
        });
        let own = json!({"roles.own": {"name": "own", "trust": ["ec2.amazonaws.com"]}});
        assert_eq!(apply(sim, &with(&trusting(principals), own)).await.warnings, []);
    });
}

#[test]
fn an_absent_provider_is_a_warning_since_iam_takes_a_trust_in_it() {
    for provider in [GITHUB, SAML] {
        story(async |sim| {
            allow_every_principal(sim);
            let plan = sim.plan(NAME, &sim.order(NAME, &trusting(json!({"Federated": provider})))).await.unwrap();
            assert!(plan.warnings[0].message.contains(&format!("{provider} does not exist")), "{:?}", plan.warnings);
        });
    }
}
