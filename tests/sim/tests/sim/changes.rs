//! Each kind of change to a spec, and the options that guard them.

use serde_json::json;
use settle_core::{
    Kind,
    api::{RunView, Status},
    desk::{Order, Request},
};
use settle_sim::{
    Mishap, Sim,
    account::{allow, aws_policy},
    aws::folded,
    sleep,
};

use crate::support::*;

fn ids(run: &RunView) -> &[String] {
    &run.outputs.instances["web"].ids
}

/// Applies the fleet and then the edits. Returns both runs, and the writes of the second.
async fn edit(sim: &Sim, edits: serde_json::Value) -> (RunView, RunView, Writes) {
    let first = apply(sim, &fleet()).await;
    let (second, writes) = writes_of(sim, apply(sim, &with(&fleet(), edits))).await;
    (first, second, writes)
}

#[test]
fn an_apply_with_no_change_writes_nothing_and_takes_under_a_second() {
    story(async |sim| {
        let (first, second, writes) = edit(sim, json!({})).await;
        assert_eq!((second.outputs.clone(), writes.actions()), (first.outputs, vec![]));
        assert!(second.ended_at.unwrap().since(second.requested_at).as_millis() < 1000);
    });
}

#[test]
fn documents_trust_descriptions_and_tags_change_in_place() {
    story(async |sim| {
        let edits = json!({
            "policies.read.document": allow("s3:PutObject"),
            "roles.app.trust": ["ec2.amazonaws.com", "ssm.amazonaws.com"],
            "roles.app.description": "edited",
            "roles.app.tags": {"tier": "1"},
        });
        let (first, second, writes) = edit(sim, edits).await;
        assert_eq!(second.outputs, first.outputs);
        assert_eq!(
            writes.actions(),
            ["iam:CreatePolicyVersion", "iam:TagRole", "iam:UpdateAssumeRolePolicy", "iam:UpdateRole"]
        );
    });
}

#[test]
fn a_new_policy_list_attaches_and_settles_before_it_detaches() {
    story(async |sim| {
        let (_, _, writes) = edit(sim, json!({"roles.app.policies": [aws_policy(3)]})).await;
        assert!(writes.gap("iam:AttachRolePolicy", "iam:DetachRolePolicy") >= 8_000);
    });
}

#[test]
fn a_new_name_prefix_or_path_replaces_the_role_and_its_users_move_first() {
    for edits in
        [json!({"roles.app.name": "named"}), json!({"roles.app.namePrefix": "p-"}), json!({"roles.app.path": "/web/"})]
    {
        story(async |sim| {
            let (first, second, writes) = edit(sim, edits).await;
            assert_eq!(ids(&second), ids(&first));
            assert!(!has_fact(sim, &first.outputs.roles["app"].name));
            writes.gap("ec2:ReplaceIamInstanceProfileAssociation", "iam:DetachRolePolicy");
        });
    }
}

#[test]
fn a_new_description_replaces_the_policy() {
    story(async |sim| {
        let (first, second, writes) = edit(sim, json!({"policies.read.description": "edited"})).await;
        assert_eq!(second.outputs.roles, first.outputs.roles);
        assert!(!has_fact(sim, &first.outputs.policies["read"].name));
        assert!(writes.gap("iam:AttachRolePolicy", "iam:DetachRolePolicy") >= 8_000);
    });
}

#[test]
fn another_role_makes_a_new_profile_for_running_and_stopped_instances() {
    story(async |sim| {
        let first = apply(sim, &fleet()).await;
        sim.world().aws.edit_instance(&ids(&first)[1], |instance| instance.stopped = true).unwrap();
        sleep(1000).await;
        let edits = json!({"roles.other": {"trust": ["ec2.amazonaws.com"]}, "instanceProfiles.app.role": "other"});
        let (second, writes) = writes_of(sim, apply(sim, &with(&fleet(), edits))).await;
        assert_eq!(ids(&second), ids(&first));
        assert!(!has_fact(sim, &first.outputs.instance_profiles["app"].arn));
        assert_eq!(writes.times("ec2:ReplaceIamInstanceProfileAssociation").len(), 1);
        writes.gap("ec2:DisassociateIamInstanceProfile", "ec2:AssociateIamInstanceProfile");
    });
}

#[test]
fn an_instances_profile_groups_and_tags_change_in_place() {
    story(async |sim| {
        let spec =
            with(&fleet(), json!({"instances.web.securityGroupIds": ["sg-0000000a"], "instances.web.tags.old": "1"}));
        let first = apply(sim, &spec).await;
        let edits = json!({
            "instances.web.securityGroupIds": ["sg-0000000b"],
            "instances.web.tags": {"new": "2"},
            "instances.web.instanceProfile": null,
        });
        let (second, writes) = writes_of(sim, apply(sim, &with(&spec, edits))).await;
        assert_eq!(ids(&second), ids(&first));
        let expected =
            ["ec2:CreateTags", "ec2:DeleteTags", "ec2:DisassociateIamInstanceProfile", "ec2:ModifyInstanceAttribute"];
        assert_eq!(writes.actions(), expected);
    });
}

#[test]
fn what_an_instance_is_launched_with_replaces_it_and_new_ones_run_first() {
    let fields = json!({
        "imageId": "ami-0000000000000000b",
        "instanceType": "t3.small",
        "subnetIds": ["subnet-0000000b"],
        "keyName": "ops",
        "userData": "echo hello",
        "rootVolume": {"size": 30},
        "launchTemplate": {"name": "hardened"},
    });
    for (field, value) in fields.as_object().unwrap() {
        story(async |sim| {
            let (first, second, writes) = edit(sim, json!({format!("instances.web.{field}"): value})).await;
            assert!(ids(&first).iter().all(|id| !ids(&second).contains(id) && !has_fact(sim, id)), "{field}");
            assert!(writes.gap("ec2:RunInstances", "ec2:TerminateInstances") >= 2_000);
        });
    }
}

#[test]
fn the_highest_indexes_come_and_go_with_the_count() {
    story(async |sim| {
        let (two, four, _) = edit(sim, json!({"instances.web.count": 4})).await;
        assert_eq!(&ids(&four)[..2], ids(&two));
        let one = apply(sim, &with(&fleet(), json!({"instances.web.count": 1}))).await;
        assert_eq!(ids(&one), &ids(&two)[..1]);
        assert!(ids(&four)[1..].iter().all(|id| !has_fact(sim, id)));
    });
}

#[test]
fn a_replacement_under_the_same_fixed_name_is_refused_with_a_hint() {
    story(async |sim| {
        let spec = with(&fleet(), json!({"roles.app.name": "named"}));
        apply(sim, &spec).await;
        let fault = refused(sim, sim.order(NAME, &with(&spec, json!({"roles.app.path": "/web/"})))).await;
        assert_eq!((fault.resource.as_deref(), fault.hint.is_some()), (Some("roles.app"), true));
    });
}

#[test]
fn a_swap_at_the_policy_quota_needs_allow_gap() {
    story(async |sim| {
        let holding = |range: std::ops::Range<usize>| {
            with(&fleet(), json!({"roles.app.policies": range.map(aws_policy).collect::<Vec<_>>()}))
        };
        apply(sim, &holding(0..10)).await;
        let fault = refused(sim, sim.order(NAME, &holding(1..11))).await;
        assert!(format!("{fault:?}").contains("allowGap"), "{fault:?}");
        let (_, writes) = writes_of(sim, apply(sim, &with(&holding(1..11), json!({"options.allowGap": true})))).await;
        writes.gap("iam:DetachRolePolicy", "iam:AttachRolePolicy");
    });
}

#[test]
fn a_new_role_in_a_profile_of_fixed_name_needs_allow_gap() {
    story(async |sim| {
        let spec = with(&fleet(), json!({"instanceProfiles.app.name": "hosts"}));
        let first = apply(sim, &spec).await;
        let spec = with(&spec, json!({"roles.app.namePrefix": "green-"}));
        let fault = refused(sim, sim.order(NAME, &spec)).await;
        assert!(format!("{fault:?}").contains("allowGap"), "{fault:?}");
        let (second, writes) = writes_of(sim, apply(sim, &with(&spec, json!({"options.allowGap": true})))).await;
        assert_eq!(second.outputs.instance_profiles, first.outputs.instance_profiles);
        writes.gap("iam:RemoveRoleFromInstanceProfile", "iam:AddRoleToInstanceProfile");
    });
}

#[test]
fn a_retained_profile_stays_with_what_it_depends_on() {
    story(async |sim| {
        let run = apply(sim, &with(&fleet(), json!({"instanceProfiles.app.retain": true}))).await;
        let (_, writes) = writes_of(sim, destroy(sim)).await;
        assert_eq!(writes.actions(), ["ec2:TerminateInstances"]);
        assert!(has_fact(sim, &format!("has {}", run.outputs.policies["read"].arn)));
    });
}

#[test]
fn a_protected_resource_is_neither_replaced_nor_destroyed_until_a_run_lifts_the_protection() {
    story(async |sim| {
        apply(sim, &with(&fleet(), json!({"instances.web.protect": true}))).await;
        let replaced = with(&fleet(), json!({"instances.web.instanceType": "t3.small"}));
        for order in [sim.order(NAME, &replaced), Order::Destroy] {
            assert_eq!(refused(sim, order).await.resource.as_deref(), Some("instances.web"));
        }
        apply(sim, &fleet()).await;
        destroy(sim).await;
    });
}

#[test]
fn retire_manual_keeps_what_was_replaced_until_it_is_retired() {
    story(async |sim| {
        let edits =
            json!({"options.retire": "manual", "roles.app.namePrefix": "green-", "instances.web.keyName": "ops"});
        let (first, second, _) = edit(sim, edits).await;
        let old = [&first.outputs.roles["app"].arn, &first.outputs.instance_profiles["app"].arn, &ids(&first)[0]];
        assert!(old.iter().all(|it| has_fact(sim, it)));
        assert_eq!(ends(sim, NAME, Order::Retire, Status::Succeeded).await.outputs, second.outputs);
        assert!(old.iter().all(|it| !has_fact(sim, it)));
    });
}

#[test]
fn release_forgets_the_deployment_and_deletes_nothing() {
    story(async |sim| {
        apply(sim, &with(&fleet(), json!({"attachments.ops": {"user": "shared", "policies": ["read"]}}))).await;
        let (_, writes) = writes_of(sim, ends(sim, NAME, Order::Release { force: false }, Status::Succeeded)).await;
        let (_, afterwards) = writes_of(sim, sim.carry_out(NAME, Order::Destroy)).await;
        assert!(writes.0.is_empty() && afterwards.0.is_empty());
    });
}

#[test]
fn expect_applies_only_the_plan_that_was_approved() {
    story(async |sim| {
        let expecting = async |spec, digest: &str| {
            let request = Request { expect: Some(digest.into()), ..sim.request(NAME, sim.order(NAME, spec)) };
            sim.follow(&sim.submit(&request).await.unwrap()).await
        };
        let (spec, larger) = (fleet(), with(&fleet(), json!({"instances.web.count": 3})));
        let digest = sim.plan(NAME, &sim.order(NAME, &spec)).await.unwrap().digest;
        let (other, writes) = writes_of(sim, expecting(&larger, &digest)).await;
        assert_eq!((error(&other).kind, writes.actions()), (Kind::Conflict, vec![]));
        assert_eq!(expecting(&spec, &digest).await.status, Status::Succeeded);
    });
}

#[test]
fn policy_versions_are_pruned_and_a_rollback_still_finds_the_one_it_needs() {
    story(async |sim| {
        let version =
            |number: usize| with(&fleet(), json!({"policies.read.document": allow(&format!("s3:Get{number}*"))}));
        let name = folded(&apply(sim, &fleet()).await.outputs.policies["read"].name);
        for number in 0..8 {
            apply(sim, &version(number)).await;
        }
        let default = || sim.world().aws.policies.get(&name).unwrap().default;
        assert_eq!(default(), 9);
        always(sim, Mishap::Deny, "ec2:RunInstances");
        let (_, writes) = writes_of(sim, fails(sim, &with(&version(8), json!({"instances.web.count": 3})))).await;
        assert_eq!((default(), writes.times("iam:CreatePolicyVersion").len()), (9, 1));
    });
}

#[test]
fn a_name_that_somebody_else_has_is_a_conflict() {
    story(async |sim| {
        let spec = with(&fleet(), json!({"roles.app.name": "LEGACY"}));
        assert_eq!(error(&fails(sim, &spec).await).kind, Kind::Conflict);
    });
}
