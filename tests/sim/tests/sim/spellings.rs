//! Every field of the IAM, function and grant sections: spelled another way, written out, changed and removed.

use serde_json::{Value, json};
use settle_core::{
    api::{Change, Status},
    desk::Request,
    limits::RECENT,
    ports::{NewEntity, Taggable},
};
use settle_sim::{
    Mishap, Sim,
    account::{BARE_BUCKET, BOUNDARY, LEGACY_ROLE, PATH, SHARED, allow, aws_policy, trust},
    aws::iam_arn,
    sleep,
};
use settle_spec::{PolicyDocument, Principal, Tags};

use crate::support::*;

fn every_field() -> Value {
    json!({
        "policies": {
            "read": {"name": "Read", "document": allow("s3:GetObject"), "tags": {"Team": "shop"}},
            "write": {"namePrefix": "Write-", "description": "Writes", "document": allow("s3:PutObject")},
            "theirs": {"name": "theirs", "adopt": true, "document": allow("sqs:ListQueues")},
        },
        "roles": {
            "app": {
                "name": "App", "trust": ["ec2.amazonaws.com", "lambda.amazonaws.com"], "tags": {"Team": "shop"},
                "policies": ["read", aws_policy(1)], "inlinePolicies": {"S3Access": allow("s3:ListBucket")},
            },
            "aux": {
                "path": "/web/", "trust": [LEGACY_ROLE, iam_arn("user", "/", SHARED)], "description": "Helps",
                "maxSessionDuration": "2h",
            },
        },
        "instanceProfiles": {"app": {"name": "App", "role": "app"}, "old": {"role": LEGACY_ROLE}},
        "attachments": {"ci": {"user": SHARED, "policies": [aws_policy(2), "read"]}},
        "functions": {"api": {"functionName": "fn-a", "role": "app", "aliases": ["live", "beta"], "check": {}}},
        "bucketGrants": {
            "assets": {"bucket": BARE_BUCKET, "role": "app", "actions": ["s3:GetObject"], "prefixes": ["public/"]},
            "audit": {"bucket": BARE_BUCKET, "role": LEGACY_ROLE, "actions": ["s3:ListBucket"]},
        },
    })
}

/// The ARN with its path and name in capitals.
fn in_capitals(arn: &str) -> String {
    let (start, rest) = arn.split_once('/').unwrap();
    format!("{start}/{}", rest.to_uppercase())
}

fn renamed(section: &str, from: &str, to: &str) -> Value {
    json!({format!("{section}.{from}"): null, format!("{section}.{to}"): every_field()[section][from]})
}

/// Edits of [`every_field`] that mean the same to AWS.
fn respellings() -> Vec<Value> {
    let (app, read) = (iam_arn("role", PATH, "App"), iam_arn("policy", PATH, "Read"));
    let shouting = json!({"Statement": {"Effect": "Allow", "Action": "S3:GETOBJECT", "Resource": ["*"]}});
    vec![
        json!({"policies.read.name": "READ"}),
        json!({"policies.read.path": "/"}),
        json!({"policies.read.path": PATH}),
        json!({"policies.read.document": shouting}),
        json!({"policies.read.description": "", "policies.read.adopt": false, "policies.read.retain": false}),
        json!({"policies.write.namePrefix": "write-"}),
        json!({"policies.theirs.name": "Theirs"}),
        json!({"policies.theirs.description": "Made by hand"}),
        json!({"policies.theirs.path": "/by-hand/"}),
        json!({"policies.theirs.adopt": null}),
        json!({"roles.app.name": "app"}),
        json!({"roles.app.adopt": true, "roles.app.protect": false}),
        json!({"roles.app.path": PATH}),
        json!({"roles.app.trust": ["lambda.amazonaws.com", "ec2.amazonaws.com"]}),
        json!({"roles.app.policies": ["read", in_capitals(&aws_policy(1))]}),
        json!({"roles.app.policies": [aws_policy(1), in_capitals(&aws_policy(1)), read]}),
        json!({"roles.app.policies": [aws_policy(1), in_capitals(&read)]}),
        json!({"roles.app.inlinePolicies": {"s3access": allow("s3:ListBucket")}}),
        json!({"roles.app.description": "", "roles.app.maxSessionDuration": "1h"}),
        json!({"roles.app.permissionsBoundary": BOUNDARY}),
        json!({"roles.aux.namePrefix": "a-aux-"}),
        json!({"roles.aux.path": format!("{PATH}web/")}),
        json!({"instanceProfiles.app.name": "APP", "instanceProfiles.app.path": PATH}),
        json!({"instanceProfiles.app.role": app}),
        json!({"instanceProfiles.app.role": in_capitals(&app)}),
        json!({"instanceProfiles.old.role": in_capitals(LEGACY_ROLE)}),
        json!({"attachments.ci.user": "Shared"}),
        json!({"attachments.ci.user": iam_arn("user", "/", SHARED)}),
        json!({"attachments.ci.policies": [in_capitals(&aws_policy(2)), in_capitals(&read)]}),
        renamed("attachments", "ci", "builds"),
        json!({"functions.api.functionName": "arn:aws:lambda:us-east-1:123456789012:function:fn-a"}),
        json!({"functions.api.role": in_capitals(&app)}),
        json!({"functions.api.aliases": ["beta", "live"], "functions.api.check": {"payload": {}}}),
        renamed("functions", "api", "backend"),
        json!({"bucketGrants.assets.role": in_capitals(&app), "bucketGrants.audit.role": in_capitals(LEGACY_ROLE)}),
        json!({"bucketGrants.assets.actions": "S3:getobject", "bucketGrants.assets.prefixes": "public/*"}),
        json!({"bucketGrants.audit.prefixes": []}),
    ]
}

/// Edits of [`every_field`] that do mean something else, and whether IAM needs a new resource for them.
fn changes() -> Vec<(Value, bool)> {
    vec![
        (json!({"policies.read.name": "Reader"}), true),
        (json!({"policies.read.name": null}), true),
        (json!({"policies.read.document": allow("s3:*")}), false),
        (json!({"policies.read.tags": {"team": "shop"}}), false),
        (json!({"policies.read.tags": null}), false),
        (json!({"policies.write.namePrefix": null}), true),
        (json!({"policies.write.path": "/web/"}), true),
        (json!({"policies.write.description": "writes"}), true),
        (json!({"policies.write.description": null}), true),
        (json!({"roles.app.tags": {"team": "data"}}), false),
        (json!({"roles.app.policies": null}), false),
        (json!({"roles.app.inlinePolicies": null}), false),
        (json!({"roles.aux.trust": ["ec2.amazonaws.com"]}), false),
        (json!({"roles.aux.description": null}), false),
        (json!({"roles.aux.maxSessionDuration": null}), false),
        (json!({"roles.aux.namePrefix": "helper-"}), true),
        (json!({"roles.aux.path": null}), true),
        // A policy's wildcard tells these two paths apart.
        (json!({"roles.aux.path": "/Web/"}), true),
        (json!({"instanceProfiles.app.tags": {"team": "shop"}}), false),
        (json!({"instanceProfiles.app.name": null}), true),
        (json!({"instanceProfiles.old.role": "app"}), true),
        (json!({"attachments.ci.policies": ["read"]}), false),
        (json!({"attachments.ci": {"group": SHARED, "policies": ["read"]}}), false),
        (json!({"functions.api.role": LEGACY_ROLE}), false),
        (json!({"bucketGrants.assets.actions": ["s3:PutObject"]}), false),
        (json!({"bucketGrants.assets.prefixes": ["Public/"]}), false),
        (json!({"bucketGrants.assets.prefixes": null}), false),
        (json!({"bucketGrants.assets.bucket": SHARED}), false),
        (renamed("bucketGrants", "assets", "public"), false),
    ]
}

fn make_their_policy(sim: &Sim) {
    let entity = NewEntity { name: "theirs".into(), path: "/by-hand/".into(), tags: Tags::new() };
    sim.world().aws.create_policy(&entity, "Made by hand", &PolicyDocument(allow("sqs:ListQueues"))).unwrap();
}

/// Applies `spelled`, while the simulation's checks judge the run by the spec that it `means`.
async fn apply_as(sim: &Sim, spelled: &Value, means: &Value) -> Status {
    let request = Request { order: sim.order(NAME, spelled), ..sim.request(NAME, sim.order(NAME, means)) };
    sim.follow(&sim.submit(&request).await.unwrap()).await.status
}

async fn grow_old() {
    sleep(u64::from(RECENT + 5) * 1000).await;
}

#[test]
fn another_spelling_writes_nothing_and_neither_does_going_back() {
    story(async |sim| {
        make_their_policy(sim);
        let (spec, mut wrong) = (every_field(), Vec::new());
        apply(sim, &spec).await;
        // A plan trusts the inventory just after a write, and the reads later.
        for edits in respellings() {
            let plan = sim.plan(NAME, &sim.order(NAME, &with(&spec, edits.clone()))).await;
            let is_a_record = |reason: &str| reason.contains("nothing changes in AWS");
            if !plan.as_ref().is_ok_and(|plan| plan.steps.iter().all(|step| is_a_record(&step.reason))) {
                let summaries = plan.map(|plan| Vec::from_iter(plan.steps.into_iter().map(|step| step.summary)));
                wrong.push(format!("{edits}: {:?}", summaries.map_err(|rejection| rejection.fault.message.clone())));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
        grow_old().await;
        for edits in respellings() {
            for spelled in [with(&spec, edits.clone()), spec.clone()] {
                let (status, writes) = writes_of(sim, apply_as(sim, &spelled, &spec)).await;
                assert_eq!((status, writes.actions()), (Status::Succeeded, Vec::new()), "{edits}");
                assert_eq!(sim.drift(NAME).await.unwrap().steps, [], "{edits}");
            }
        }
    });
}

#[test]
fn a_change_replaces_only_what_iam_cannot_edit() {
    story(async |sim| {
        make_their_policy(sim);
        apply(sim, &every_field()).await;
        for (edits, needs_replacement) in changes() {
            let steps = sim.plan(NAME, &sim.order(NAME, &with(&every_field(), edits.clone()))).await.unwrap().steps;
            let replaces = steps.iter().any(|step| matches!(step.action, Change::Replace | Change::Delete));
            assert!(!steps.is_empty() && replaces == needs_replacement, "{edits}: {steps:?}");
        }
    });
}

fn one_role(fields: Value) -> Value {
    with(&json!({"roles": {"app": {"name": "app", "trust": ["ec2.amazonaws.com"]}}}), fields)
}

#[test]
fn an_inline_policy_that_is_renamed_in_case_and_edited_stays_and_can_be_destroyed() {
    story(async |sim| {
        let inline = |name: &str, action| one_role(json!({"roles.app.inlinePolicies": {name: allow(action)}}));
        let before = facts(sim);
        apply(sim, &inline("S3Access", "s3:GetObject")).await;
        let status = apply_as(sim, &inline("s3access", "s3:*"), &inline("S3Access", "s3:*")).await;
        assert!(status == Status::Succeeded && has_fact(sim, "inline S3Access"));
        grow_old().await;
        destroy(sim).await;
        assert_eq!(facts(sim), before);
    });
}

#[test]
fn a_policy_that_is_listed_in_another_case_from_the_start_stays_attached_and_can_be_destroyed() {
    story(async |sim| {
        let listing = |policy: String| {
            one_role(json!({"roles.app.policies": [policy], "attachments.ci": {"user": SHARED, "policies": [policy]}}))
        };
        let (before, spelled, means) = (facts(sim), listing(in_capitals(&aws_policy(0))), listing(aws_policy(0)));
        for _ in 0..2 {
            assert_eq!(apply_as(sim, &spelled, &means).await, Status::Succeeded);
            assert!(sim.world().aws.is_attached(&Principal::role("app"), &aws_policy(0)));
            grow_old().await;
        }
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
        destroy(sim).await;
        assert_eq!(facts(sim), before);
    });
}

#[test]
fn a_policy_that_an_earlier_release_recorded_in_another_case_is_not_detached() {
    story(async |sim| {
        let (before, capitals) = (facts(sim), in_capitals(&aws_policy(1)));
        let listing = |policy: &str| one_role(json!({"roles.app.policies": [policy]}));
        apply(sim, &listing(&aws_policy(1))).await;
        grow_old().await;
        sim.world().table.edit_bodies(|body| body.replace(&aws_policy(1), &capitals));
        sim.world().warm = None;
        assert!(sim.world().table.items().any(|item| item.body.contains(&capitals)));
        for spelled in [listing(&capitals), listing(&aws_policy(1))] {
            assert_eq!(sim.plan(NAME, &sim.order(NAME, &spelled)).await.unwrap().steps, []);
        }
        destroy(sim).await;
        assert_eq!(facts(sim), before);
    });
}

#[test]
fn the_rollback_of_an_adoption_restores_a_tag_that_the_spec_spells_in_another_case() {
    story(async |sim| {
        sim.with(|world| {
            world.aws.put_boundary("old-role-a", BOUNDARY).unwrap();
            world.aws.update_trust("old-role-a", &trust(&["ec2"])).unwrap();
            world.aws.tag(&Taggable::Role("old-role-a".into()), Tags::from([("Team".into(), "data".into())])).unwrap();
        });
        always(sim, Mishap::Deny, "iam:AttachRolePolicy");
        let edits = json!({
            "roles.app.name": "old-role-a", "roles.app.adopt": true, "roles.app.tags": {"team": "shop"},
            "roles.app.policies": [aws_policy(1)],
        });
        fails(sim, &one_role(edits)).await;
        assert_eq!(hits(sim).len(), 1);
    });
}

#[test]
fn a_grant_whose_key_was_renamed_leaves_the_old_key_free_for_another() {
    story(async |sim| {
        let grant = |action| json!({"bucket": BARE_BUCKET, "role": LEGACY_ROLE, "actions": [action]});
        let before = facts(sim);
        apply(sim, &json!({"bucketGrants": {"a": grant("s3:GetObject")}})).await;
        apply(sim, &json!({"bucketGrants": {"b": grant("s3:GetObject")}})).await;
        apply(sim, &json!({"bucketGrants": {"a": grant("s3:PutObject"), "b": grant("s3:GetObject")}})).await;
        assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
        destroy(sim).await;
        assert_eq!(facts(sim), before);
    });
}
