//! From each dead end the error names a way out. These tests follow it.

use serde_json::{Value, json};
use settle_core::{Fault, Kind, api::Status, desk::Order};
use settle_sim::{
    Mishap, Rule, Sim,
    account::{LEGACY_ROLE, SHARED, allow, aws_policy, existing_instances},
    sleep,
};
use settle_spec::Guardrails;

use crate::support::*;

fn with_function() -> Value {
    json!({
        "roles": {"app": {"name": "app", "trust": ["lambda.amazonaws.com"], "policies": [aws_policy(1)]}},
        "functions": {"api": {"functionName": "fn-a", "role": "app", "aliases": ["live"]}},
    })
}

fn with_grant() -> Value {
    with(&fleet(), json!({"bucketGrants.assets": {"bucket": SHARED, "role": "app", "actions": "s3:GetObject"}}))
}

fn narrow(sim: &Sim, edit: impl FnOnce(&mut Guardrails)) {
    let mut world = sim.world();
    edit(&mut world.installation.guardrails);
    world.warm = None;
}

/// Runs the `settle release` that the hint gives, and returns its resource.
async fn release_as_hinted(sim: &Sim, fault: &Fault) -> String {
    let hint = fault.hint.as_deref().unwrap_or_default();
    let (_, rest) = hint.split_once("`settle release a --resource ").unwrap_or_else(|| panic!("{fault:?}"));
    let resource = rest.split('`').next().unwrap();
    let (run, writes) = writes_of(sim, sim.release_resource(NAME, resource)).await;
    assert_eq!((run.unwrap().status, writes.actions()), (Status::Succeeded, Vec::new()));
    resource.into()
}

#[test]
fn a_function_that_has_left_the_spec_is_not_read_once_it_is_off_the_list() {
    story(async |sim| {
        let before = facts(sim);
        apply(sim, &with_function()).await;
        apply(sim, &with(&with_function(), json!({"functions": null}))).await;
        narrow(sim, |lists| lists.managed_functions.clear());
        always(sim, Mishap::Deny, "lambda:");
        destroy(sim).await;
        assert_eq!((facts(sim), hits(sim).len()), (before, 0));
    });
}

#[test]
fn what_a_narrower_guardrail_has_put_out_of_reach_can_be_released_alone() {
    type Narrowing = fn(&mut Guardrails);
    let cases: [(&str, &str, Narrowing); 6] = [
        ("ManagedFunctions", "functions.api", |lists| lists.managed_functions.clear()),
        ("PassableRoles", "functions.api", |lists| lists.passable_roles.clear()),
        ("ManagedBuckets", "bucketGrants.assets", |lists| lists.managed_buckets.clear()),
        ("ManagedInstances", "associations.old", |lists| lists.managed_instances.clear()),
        ("AttachableTargets", "attachments.ci", |lists| lists.attachable_targets.clear()),
        ("AttachablePolicies", "attachments.ci", |lists| lists.attachable_policies.clear()),
    ];
    for (parameter, resource, narrowing) in cases {
        story(async |sim| {
            let stopped = existing_instances(&sim.world().aws, NAME).remove(1);
            let spec = match resource {
                "functions.api" => with_function(),
                "bucketGrants.assets" => with_grant(),
                "attachments.ci" => json!({"attachments": {"ci": {"group": SHARED, "policies": [aws_policy(1)]}}}),
                _ => json!({"associations": {"old": {
                    "instanceIds": [stopped], "instanceProfile": settle_sim::account::LEGACY_PROFILE,
                }}}),
            };
            apply(sim, &spec).await;
            narrow(sim, narrowing);
            let fault = refused(sim, Order::Destroy).await;
            assert!(fault.kind == Kind::Denied && fault.message.contains(parameter), "{fault:?}");
            assert_eq!(release_as_hinted(sim, &fault).await, resource);
            assert_eq!(sim.drift(NAME).await.unwrap().steps, []);
            destroy(sim).await;
            // The function was left on the role, so the role must stay with it.
            assert_eq!(has_fact(sim, "role app has"), resource == "functions.api");
            sim.check_nothing_claimed();
        });
    }
}

#[test]
fn a_bucket_that_cannot_be_read_holds_up_only_its_grant() {
    story(async |sim| {
        let id = apply(sim, &with_grant()).await.outputs.instances["web"].ids[0].clone();
        always(sim, Mishap::Deny, "s3:");
        let run = ends(sim, NAME, Order::Destroy, Status::Stuck).await;
        assert!(error(&run).kind == Kind::Denied && !has_fact(sim, &id), "{:?}", run.error);
        assert_eq!(release_as_hinted(sim, error(&run)).await, "bucketGrants.assets");
        destroy(sim).await;
        assert!(!has_fact(sim, "settle:deployment"));
    });
}

#[test]
fn a_role_that_something_unmanaged_uses_can_be_released_alone() {
    story(async |sim| {
        let role = apply(sim, &fleet()).await.outputs.roles["app"].name.clone();
        sim.world().aws.attach_policy(&settle_spec::Principal::role(&role), &aws_policy(9)).unwrap();
        sleep(2_000).await;
        let run = ends(sim, NAME, Order::Destroy, Status::Stuck).await;
        assert_eq!(release_as_hinted(sim, error(&run)).await, "roles.app");
        destroy(sim).await;
        assert!(has_fact(sim, &format!("role {role} has arn:aws:iam::123456789012:policy")), "it keeps its policy");
    });
}

#[test]
fn a_release_of_one_resource_refuses_a_mistyped_or_needed_one() {
    story(async |sim| {
        apply(sim, &fleet()).await;
        for (resource, words) in [("roles.ap", "roles.app"), ("roles.app", "retain: true")] {
            let run = sim.release_resource(NAME, resource).await.unwrap();
            assert!(error(&run).hint.as_ref().unwrap().contains(words), "{:?}", run.error);
        }
    });
}

#[test]
fn a_destroy_that_would_ship_unreleased_code_gives_hints_that_work() {
    for reverts in [true, false] {
        story(async |sim| {
            apply(sim, &with_function()).await;
            sim.release("fn-a", 2).await;
            sleep(5_000).await;
            let fault = refused(sim, Order::Destroy).await;
            assert!(!fault.hint.as_ref().unwrap().contains("leave the alias out"), "{fault:?}");
            if reverts {
                sim.release("fn-a", 1).await;
                sleep(5_000).await;
            } else {
                release_as_hinted(sim, &fault).await;
            }
            destroy(sim).await;
            assert_eq!(has_fact(sim, &format!("fn-a:live role {LEGACY_ROLE}")), reverts);
            assert_eq!(has_fact(sim, "role app has"), !reverts);
        });
    }
}

#[test]
fn a_leftover_that_holds_a_fixed_name_is_cleared_by_the_retire_that_the_hint_names() {
    story(async |sim| {
        let spec = with(&fleet(), json!({"policies.read": {"name": "read", "document": allow("s3:GetObject")}}));
        always(sim, Mishap::Deny, "ec2:RunInstances");
        always(sim, Mishap::Deny, "iam:DeletePolicy");
        ends(sim, NAME, sim.order(NAME, &spec), Status::Stuck).await;
        sim.world().heal();
        let corrected = with(&spec, json!({"policies.read.description": "Reads"}));
        let fault = refused(sim, sim.order(NAME, &corrected)).await;
        assert!(fault.hint.as_ref().unwrap().contains("`settle retire a`"), "{fault:?}");
        ends(sim, NAME, Order::Retire, Status::Succeeded).await;
        apply(sim, &corrected).await;
    });
}

#[test]
fn a_destroy_takes_out_of_a_profile_the_role_that_a_stuck_run_left_in_it() {
    story(async |sim| {
        let (before, spec) =
            (facts(sim), with(&fleet(), json!({"instances": null, "instanceProfiles.app.name": "hosts"})));
        apply(sim, &spec).await;
        let edits =
            json!({"options": {"allowGap": true}, "instanceProfiles.app.name": "hosts", "roles.app.path": "/moved/"});
        always(sim, Mishap::Deny, "ec2:RunInstances");
        sim.world()
            .faults
            .rules
            .push(Rule { skip: 1, ..Rule::always(Mishap::Deny, "iam:RemoveRoleFromInstanceProfile") });
        let stuck = ends(sim, NAME, sim.order(NAME, &with(&fleet(), edits)), Status::Stuck).await;
        let hint = stuck.error.unwrap().hint.clone().unwrap();
        assert!(hint.contains("The next apply or destroy clears what remains."), "{hint}");
        sim.world().heal();
        sleep(400_000).await;
        // A retire leaves the profile as it is, and so must not strip the role in it.
        let (_, writes) = writes_of(sim, ends(sim, NAME, Order::Retire, Status::Stuck)).await;
        assert!(!writes.actions().contains(&"iam:DetachRolePolicy"));

        destroy(sim).await;

        assert_eq!(facts(sim), before);
    });
}
