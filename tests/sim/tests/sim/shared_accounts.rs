//! Attachments, associations, grants, adoption and drift.

use futures::join;
use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::{Door, Status},
    desk::Order,
    drift,
    limits::{MAX_REPAIRS, RECENT},
};
use settle_sim::{
    Mishap, Rule, Sim,
    account::{self, BARE_BUCKET, LEGACY_ROLE, SHARED, allow, aws_policy, existing_instances},
    aws::Aws,
    sleep,
};
use settle_spec::{PolicyDocument, Principal};

use crate::support::*;

#[test]
fn an_attachment_stays_until_its_last_claimant_leaves_and_one_that_was_there_first_for_ever() {
    for kind in ["role", "user", "group"] {
        story(async |sim| {
            let before = facts(sim);
            let spec = json!({"attachments": {"it": {kind: SHARED, "policies": [aws_policy(0), aws_policy(1)]}}});
            let succeed = |name| ends(sim, name, sim.order(name, &spec), Status::Succeeded);
            join!(succeed("a"), succeed("b"));
            destroy(sim).await;
            assert!(has_fact(sim, &format!("{kind} shared has {}", aws_policy(1))));
            ends(sim, "b", Order::Destroy, Status::Succeeded).await;
            assert_eq!(facts(sim), before);
        });
    }
}

#[test]
fn a_quota_that_others_have_filled_is_reported_with_what_fills_it() {
    story(async |sim| {
        for number in 1..10 {
            sim.world().aws.attach_policy(&Principal::role(SHARED), &aws_policy(number)).unwrap();
        }
        let run = fails(sim, &json!({"attachments": {"it": {"role": SHARED, "policies": [aws_policy(15)]}}})).await;
        assert_eq!(error(&run).kind, Kind::Quota);
        assert!(format!("{:?}", run.error).contains("Managed9"), "{:?}", run.error);
    });
}

#[test]
fn a_function_has_one_claimant() {
    story(async |sim| {
        let spec = json!({
            "roles": {"app": {"trust": ["lambda.amazonaws.com"]}},
            "functions": {"api": {"functionName": "fn-a", "role": "app"}},
        });
        let (a, b) = join!(sim.carry_out("a", sim.order("a", &spec)), sim.carry_out("b", sim.order("b", &spec)));
        let errors: Vec<_> = [a, b].into_iter().filter_map(|run| Some(run.unwrap().error?.kind)).collect();
        assert_eq!(errors, [Kind::Conflict]);
    });
}

#[test]
fn a_crash_between_disassociating_and_associating_resumes_and_removal_puts_the_first_profile_back() {
    story(async |sim| {
        let ids = existing_instances(&sim.world().aws, NAME);
        sim.world().aws.edit_instance(&ids[0], |instance| instance.stopped = true).unwrap();
        sim.world().faults.rules.push(Rule::once(Mishap::CrashAfter, "ec2:Disassociate", 0));
        let before = facts(sim);
        apply(sim, &with(&fleet(), json!({"associations.old": {"instanceIds": ids, "instanceProfile": "app"}}))).await;
        destroy(sim).await;
        assert_eq!((facts(sim), hits(sim).len()), (before, 1));
    });
}

#[test]
fn a_grant_holds_both_roles_until_the_old_one_retires() {
    for bucket in [SHARED, BARE_BUCKET] {
        story(async |sim| {
            let before = facts(sim);
            let grant = json!({"bucket": bucket, "role": "app", "actions": ["s3:GetObject"]});
            let spec = with(&fleet(), json!({"bucketGrants.assets": grant, "options.retire": "manual"}));
            let blue = apply(sim, &spec).await;
            let green = apply(sim, &with(&spec, json!({"roles.app.namePrefix": "green-"}))).await;
            let granted =
                || [&blue, &green].map(|run| has_fact(sim, &format!("{}\" \"s3:Get", run.outputs.roles["app"].arn)));
            assert_eq!(granted(), [true, true]);
            ends(sim, NAME, Order::Retire, Status::Succeeded).await;
            assert_eq!(granted(), [false, true]);
            destroy(sim).await;
            assert_eq!(facts(sim), before);
        });
    }
}

fn adoption() -> Value {
    let edits = json!({
        "policies.read.name": "old-policy-a",
        "policies.read.adopt": true,
        "roles.app.name": "old-role-a",
        "roles.app.adopt": true,
        "roles.app.description": "adopted",
        "instanceProfiles.app.name": "old-profile-a",
        "instanceProfiles.app.adopt": true,
    });
    with(&fleet(), edits)
}

#[test]
fn an_adoption_shows_its_differences_and_then_owns_what_it_took() {
    story(async |sim| {
        let spec = with(&adoption(), json!({"instances": null}));
        let plan = sim.plan(NAME, &sim.order(NAME, &spec)).await.unwrap();
        assert!(plan.steps.iter().any(|step| step.before.to_string().contains("sqs:ListQueues")), "{plan:?}");
        let (_, writes) = writes_of(sim, apply(sim, &spec)).await;
        assert!(!writes.actions().contains(&"iam:CreateRole"));
        destroy(sim).await;
        assert!(!has_fact(sim, "old-role-a") && !has_fact(sim, "old-policy-a") && !has_fact(sim, "old-profile-a"));
    });
}

#[test]
fn a_rollback_gives_back_what_it_adopted_unchanged() {
    story(async |sim| {
        always(sim, Mishap::Deny, "ec2:RunInstances");
        let (_, writes) =
            writes_of(sim, fails(sim, &with(&adoption(), json!({"instances.web.instanceProfile": null})))).await;
        writes.gap("iam:TagRole", "iam:UntagRole");
    });
}

type Damage = fn(&mut Aws, &settle_core::api::Outputs) -> settle_core::ports::AwsResult<()>;

const DAMAGES: [(&str, Damage); 8] = [
    ("roles.app", |aws, it| aws.detach_policy(&Principal::role(&it.roles["app"].name), &it.policies["read"].arn)),
    ("roles.app", |aws, it| aws.attach_policy(&Principal::role(&it.roles["app"].name), &aws_policy(9))),
    ("roles.app", |aws, it| aws.update_trust(&it.roles["app"].name, &account::trust(&["glue"]))),
    ("policies.read", |aws, it| {
        aws.create_policy_version(&it.policies["read"].arn, &PolicyDocument(allow("*"))).map(drop)
    }),
    ("instanceProfiles.app", |aws, it| {
        aws.remove_role_from_profile(&it.instance_profiles["app"].name, &it.roles["app"].name)
    }),
    ("instances.web", |aws, it| aws.terminate(&it.instances["web"].ids[..1])),
    ("functions.api", |aws, _| aws.set_role("fn-a", LEGACY_ROLE, None)),
    // The trust is left with the unique id of a role that is gone.
    ("roles.aux", |aws, _| {
        aws.delete_role("caller").and_then(|()| account::create_outside_role(aws, "caller", "/", &["ec2"])).map(drop)
    }),
];

async fn grow_old(sim: &Sim) {
    sleep(u64::from(RECENT + 5) * 1000).await;
    assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
}

#[test]
fn each_kind_of_drift_is_reported_and_an_apply_repairs_it() {
    for (resource, damage) in DAMAGES {
        story(async |sim| {
            account::create_outside_role(&mut sim.world().aws, "caller", "/", &["ec2"]).unwrap();
            let edits = json!({
                "roles.app.trust": ["ec2.amazonaws.com", "lambda.amazonaws.com"],
                "roles.aux.trust": ["arn:aws:iam::123456789012:role/caller"],
                "functions.api": {"functionName": "fn-a", "role": "app"},
            });
            let spec = with(&fleet(), edits);
            let outputs = apply(sim, &spec).await.outputs;
            grow_old(sim).await;
            damage(&mut sim.world().aws, &outputs).unwrap();
            sleep(20_000).await;
            let report = sim.drift(NAME).await.unwrap();
            assert!(report.steps.iter().any(|step| step.resource == resource), "{resource}: {report:?}");
            apply(sim, &spec).await;
            grow_old(sim).await;
        });
    }
}

#[test]
fn a_repair_that_fails_between_disassociating_and_associating_gives_the_instance_its_profile_back() {
    story(async |sim| {
        let stopped = existing_instances(&sim.world().aws, NAME).remove(1);
        let association = json!({"instanceIds": [stopped], "instanceProfile": "app"});
        let spec = with(&fleet(), json!({"instances": null, "associations.old": association}));
        let outputs = apply(sim, &spec).await.outputs;
        grow_old(sim).await;
        let (profile, role) = (&outputs.instance_profiles["app"].name, &outputs.roles["app"].name);
        sim.world().as_vandal(NAME, |aws| aws.remove_role_from_profile(profile, role)).unwrap();
        sleep(20_000).await;

        sim.world().faults.rules.push(Rule::once(Mishap::Deny, "ec2:AssociateIamInstanceProfile", 0));
        let (_, writes) = writes_of(sim, fails(sim, &spec)).await;

        assert_eq!(hits(sim).len(), 1);
        writes.gap("ec2:DisassociateIamInstanceProfile", "ec2:AssociateIamInstanceProfile");
    });
}

#[test]
fn a_role_that_was_deleted_and_made_again_under_its_name_is_drift_and_is_left_alone() {
    story(async |sim| {
        let spec = json!({"roles": {"app": {"trust": ["ec2.amazonaws.com"]}}});
        let first = apply(sim, &spec).await.outputs.roles["app"].clone();
        grow_old(sim).await;
        sim.world().aws.delete_role(&first.name).unwrap();
        account::create_outside_role(&mut sim.world().aws, &first.name, account::PATH, &["ec2"]).unwrap();
        sleep(20_000).await;
        assert_ne!(sim.drift(NAME).await.unwrap().steps, []);
        assert_ne!(apply(sim, &spec).await.outputs.roles["app"], first);
        assert!(has_fact(sim, &first.arn));
    });
}

#[test]
fn a_repair_that_keeps_being_undone_stops() {
    story(async |sim| {
        let outputs = apply(sim, &with(&fleet(), json!({"options.onDrift": "repair"}))).await.outputs;
        for _ in 0..=MAX_REPAIRS {
            grow_old(sim).await;
            DAMAGES[0].1(&mut sim.world().aws, &outputs).unwrap();
            sleep(5_000).await;
            for _ in 0..5 {
                sim.report_change(drift::Subject::Role(outputs.roles["app"].name.clone())).await;
            }
            sim.check_drift(3).await;
        }
        let world = sim.world();
        assert_eq!(world.audit.ended.iter().filter(|run| run.door == Door::Drift).count(), MAX_REPAIRS);
        assert!(world.events.iter().filter(|(kind, _)| kind == "Drift Detected").count() > MAX_REPAIRS);
    });
}
