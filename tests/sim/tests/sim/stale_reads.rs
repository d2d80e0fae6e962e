//! Runs that follow one another while IAM's reads are up to a minute behind.

use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::{Outputs, Status},
    desk::Order,
    ports::AwsResult,
};
use settle_sim::{
    Mishap, Rule, Sim,
    account::{allow, aws_policy, shared, trust},
    aws::{Aws, Span},
    sleep,
};
use settle_spec::{PolicyDocument, PrincipalKind};

use crate::support::*;

fn one_of_each() -> Value {
    json!({
        "policies": {"read": {"document": allow("s3:GetObject")}},
        "roles": {"app": {"trust": "ec2.amazonaws.com", "policies": ["read"], "inlinePolicies": {"own": allow("s3:*")}}},
        "instanceProfiles": {"app": {"role": "app"}},
    })
}

/// Tells the story once for each lag, from an account where `spec` was applied long ago.
fn with_each_lag(spec: &Value, tell: impl AsyncFn(&Sim)) {
    for lag in [Span(12_000, 20_000), Span(30_000, 60_000), Span(55_000, 60_000)] {
        story(async |sim| {
            let before = facts(sim);
            apply(sim, spec).await;
            sleep(400_000).await;
            sim.world().aws.delays.iam = lag;
            tell(sim).await;
            destroy(sim).await;
            assert_eq!(facts(sim), before);
        });
    }
}

fn lift_denials(sim: &Sim) {
    assert!(sim.world().faults.rules.iter().all(|rule| !rule.hits.is_empty()), "a denial never fired");
    sim.world().heal();
}

// The simulation's own check of promise 1 compares the account with the spec after each apply.

#[test]
fn an_apply_after_a_stuck_destroy_puts_back_what_that_stripped() {
    with_each_lag(&one_of_each(), async |sim| {
        for function in ["delete-role", "delete-profile", "delete-policy"] {
            sim.world().faults.rules.push(Rule { function, ..Rule::always(Mishap::Deny, "iam:Delete") });
        }
        ends(sim, NAME, Order::Destroy, Status::Stuck).await;
        lift_denials(sim);
        apply(sim, &one_of_each()).await;
        assert!(has_fact(sim, "inline own"));
    });
}

#[test]
fn an_apply_after_a_stuck_rollback_takes_away_what_that_left() {
    with_each_lag(&one_of_each(), async |sim| {
        for action in ["ec2:RunInstances", "iam:SetDefaultPolicyVersion", "iam:DeleteRolePolicy", "iam:Untag"] {
            always(sim, Mishap::Deny, action);
        }
        sim.world().faults.rules.push(Rule { skip: 1, ..Rule::always(Mishap::Deny, "iam:UpdateAssumeRolePolicy") });
        let edits = json!({
            "policies.read.document": allow("*"),
            "roles.app.trust": ["ec2.amazonaws.com", "glue.amazonaws.com"],
            "roles.app.inlinePolicies.more": allow("kms:*"),
            "instanceProfiles.app.tags": {"team": "red"},
            "instances": fleet()["instances"],
        });
        ends(sim, NAME, sim.order(NAME, &with(&one_of_each(), edits)), Status::Stuck).await;
        lift_denials(sim);
        apply(sim, &one_of_each()).await;
        assert!(["glue", "inline more", "team=red"].iter().all(|left| !has_fact(sim, left)));
    });
}

#[test]
fn a_fixed_name_can_be_created_and_deleted_back_to_back() {
    for adopt in [false, true] {
        let mut spec = one_of_each();
        for (section, key) in [("policies", "read"), ("roles", "app"), ("instanceProfiles", "app")] {
            spec = with(&spec, json!({format!("{section}.{key}.name"): key, format!("{section}.{key}.adopt"): adopt}));
        }
        let bare_role = json!({"roles": {"app": {"name": "app", "adopt": adopt, "trust": "ec2.amazonaws.com"}}});
        for spec in [spec, bare_role] {
            with_each_lag(&spec, async |sim| {
                destroy(sim).await;
                apply(sim, &spec).await;
            });
        }
    }
}

#[test]
fn a_destroy_does_not_blame_what_the_run_before_it_removed() {
    with_each_lag(&one_of_each(), async |sim| {
        let spec = with(&one_of_each(), json!({"instanceProfiles": null, "roles.app.inlinePolicies": null}));
        apply(sim, &spec).await;
        apply(sim, &with(&spec, json!({"roles.app.policies": null}))).await;
    });
}

#[test]
fn a_detachment_is_not_done_just_because_iam_cannot_see_the_attachment_yet() {
    with_each_lag(&one_of_each(), async |sim| {
        apply(sim, &with(&one_of_each(), json!({"roles.app.policies": ["read", aws_policy(1)]}))).await;
        apply(sim, &one_of_each()).await;
        assert!(!has_fact(sim, &aws_policy(1).replace("arn", "has arn")));
    });
}

#[test]
fn a_denial_that_names_a_new_role_is_tried_again_for_a_moment_and_any_other_is_not() {
    story(async |sim| {
        sim.world().faults.rules.push(Rule::once(Mishap::Deny, "iam:AttachRolePolicy", 0));
        apply(sim, &one_of_each()).await;
        assert_eq!(hits(sim).len(), 1);

        for (action, is_retried) in [("iam:CreateRole", false), ("iam:PutRolePolicy", true)] {
            sim.world().heal();
            always(sim, Mishap::Deny, action);
            let run = fails(sim, &with(&one_of_each(), json!({"roles.app.namePrefix": "new-"}))).await;
            let hits = hits(sim);
            assert_eq!((error(&run).kind, hits.len() > 1), (Kind::Denied, is_retried));
            assert!(hits[hits.len() - 1] - hits[0] < 8_000, "{hits:?}");
        }
    });
}

#[test]
fn a_deadline_that_passes_during_propagation_says_how_slow_iam_can_be() {
    story(async |sim| {
        sim.world().aws.delays.iam_to_ec2 = Span::exactly(900);
        let hint = error(&fails(sim, &fleet()).await).hint.clone().unwrap();
        assert!(hint.contains("15 minutes") && hint.contains("`deadline: 20m`"), "{hint}");
        apply(sim, &with(&fleet(), json!({"options.deadline": "20m"}))).await;
    });
}

#[test]
fn a_rollback_puts_a_function_back_on_a_role_that_is_too_new_for_reads_to_show() {
    story(async |sim| {
        sim.world().aws.delays.iam = Span(55_000, 60_000);
        let on = |role| {
            let lambda = json!({"trust": "lambda.amazonaws.com"});
            let api = json!({"functionName": "fn-a", "role": role, "aliases": ["live"]});
            json!({"roles": {"blue": lambda, "green": lambda}, "functions": {"api": api}})
        };
        apply(sim, &on("blue")).await;

        always(sim, Mishap::Deny, "lambda:PublishVersion");
        let (_, writes) = writes_of(sim, fails(sim, &on("green"))).await;

        assert_eq!(writes.times("lambda:UpdateFunctionConfiguration").len(), 2);
    });
}

#[test]
fn a_rollback_puts_an_instance_back_on_a_profile_that_is_too_new_for_reads_to_show() {
    story(async |sim| {
        let on = |profile| {
            let old = json!({"instanceIds": ["i-00000000000000003"], "instanceProfile": profile});
            with(&one_of_each(), json!({"instanceProfiles.other": {"role": "app"}, "associations.old": old}))
        };
        apply(sim, &on("app")).await;
        sim.world().aws.delays.iam = Span(55_000, 60_000);

        let failing = json!({"functions.api": {"functionName": "fn-a", "role": "lambda", "aliases": ["live"]}, "roles.lambda.trust": "lambda.amazonaws.com"});
        sim.world().aws.delays.iam_to_lambda = Span::exactly(90);
        always(sim, Mishap::Deny, "lambda:PublishVersion");
        let (_, writes) = writes_of(sim, fails(sim, &with(&on("other"), failing))).await;

        assert_eq!(writes.times("ec2:ReplaceIamInstanceProfileAssociation").len(), 2);
    });
}

#[test]
fn an_apply_makes_again_a_repair_that_was_just_rolled_back() {
    let vandals: [fn(&mut Aws, &Outputs) -> AwsResult<()>; 3] = [
        |aws, ours| aws.remove_role_from_profile(&ours.instance_profiles["app"].name, &ours.roles["app"].name),
        |aws, ours| aws.delete_inline_policy(&ours.roles["app"].name, "own"),
        |aws, ours| {
            let document = PolicyDocument(allow("sns:Publish"));
            let version = aws.create_policy_version(&ours.policies["read"].arn, &document)?;
            aws.set_default_policy_version(&ours.policies["read"].arn, &version)
        },
    ];
    for vandal in vandals {
        story(async |sim| {
            let ours = apply(sim, &one_of_each()).await.outputs;
            sim.world().as_vandal(NAME, |aws| vandal(aws, &ours)).unwrap();
            sleep(400_000).await;
            // The repair is in force for long enough that every stale read shows it.
            let slow = with(&one_of_each(), json!({"options": {"settle": "100s"}}));
            let run = start(sim, &slow).await;
            sleep(90_000).await;
            sim.cancel(&run).await.unwrap().unwrap();
            sleep(10_000).await;
            sim.world().aws.delays.iam = Span(55_000, 60_000);

            apply(sim, &one_of_each()).await;
        });
    }
}

#[test]
fn a_run_detaches_what_a_stuck_run_attached_although_iam_cannot_see_that_yet() {
    story(async |sim| {
        let before = facts(sim);
        sim.world().aws.delays.iam = Span(55_000, 60_000);
        always(sim, Mishap::Deny, "ec2:RunInstances");
        always(sim, Mishap::Deny, "iam:DetachUserPolicy");
        let spec = json!({
            "attachments": {"user": {"user": "shared", "policies": [aws_policy(1)]}},
            "instances": {"web": {"imageId": IMAGE, "instanceType": "t3.micro"}},
        });
        ends(sim, NAME, sim.order(NAME, &spec), Status::Stuck).await;
        lift_denials(sim);

        destroy(sim).await;

        assert_eq!(facts(sim), before);
    });
}

#[test]
fn a_stuck_run_ends_only_when_its_unanswered_calls_can_no_longer_land() {
    story(async |sim| {
        let spec = with(&fleet(), json!({"options": {"deadline": "30s"}}));
        sim.world().faults.rules.push(Rule::always(Mishap::LoseRequest, "iam:AttachRolePolicy"));
        sim.world().faults.rules.push(Rule { function: "confirm-unused", ..Rule::always(Mishap::Deny, "iam:") });

        let run = ends(sim, NAME, sim.order(NAME, &spec), Status::Stuck).await;

        assert!(ended_at(&run) >= hits(sim).last().unwrap() + 35_000);
    });
}

#[test]
fn a_rollback_detaches_again_what_a_stuck_run_detached_without_hearing_so() {
    story(async |sim| {
        let attached = json!({"attachments": {"user": {"user": "shared", "policies": [aws_policy(1)]}}});
        apply(sim, &attached).await;
        sleep(400_000).await;
        sim.world().faults.rules.push(Rule::once(Mishap::LoseReply, "iam:DetachUserPolicy", 0));
        always(sim, Mishap::Deny, "iam:DetachUserPolicy");
        ends(sim, NAME, sim.order(NAME, &json!({})), Status::Stuck).await;
        lift_denials(sim);

        always(sim, Mishap::Deny, "ec2:RunInstances");
        fails(sim, &with(&attached, json!({"instances.web": {"imageId": IMAGE, "instanceType": "t3.micro"}}))).await;
    });
}

#[test]
fn the_last_deployment_to_need_a_policy_detaches_it_although_another_has_only_just_attached_it() {
    story(async |sim| {
        let (before, user) = (facts(sim), shared(PrincipalKind::User));
        let attached =
            json!({"options": {"settle": 0}, "attachments": {"user": {"user": "shared", "policies": [aws_policy(1)]}}});
        apply(sim, &attached).await;
        sleep(400_000).await;
        sim.world().as_vandal(NAME, |aws| aws.detach_policy(&user, &aws_policy(1))).unwrap();
        sleep(400_000).await;
        sim.world().aws.delays.iam = Span(55_000, 60_000);
        ends(sim, "b", sim.order("b", &attached), Status::Succeeded).await;
        ends(sim, "b", Order::Destroy, Status::Succeeded).await;

        destroy(sim).await;

        assert_eq!(facts(sim), before);
    });
}

#[test]
fn a_tag_that_a_stuck_rollback_did_take_off_is_taken_off_by_the_next_rollback_too() {
    story(async |sim| {
        apply(sim, &one_of_each()).await;
        let edits = json!({
            "policies.read.tags": {"team": "red"},
            "policies.read.document": allow("s3:PutObject"),
            "instances.web": {"instanceProfile": "app", "imageId": IMAGE, "instanceType": "t3.micro"},
        });
        let spec = with(&one_of_each(), edits);
        always(sim, Mishap::Deny, "ec2:RunInstances");
        always(sim, Mishap::Deny, "iam:DeletePolicyVersion");
        ends(sim, NAME, sim.order(NAME, &spec), Status::Stuck).await;
        lift_denials(sim);

        always(sim, Mishap::Deny, "ec2:RunInstances");
        ends(sim, NAME, sim.order(NAME, &spec), Status::Failed).await;

        assert!(!has_fact(sim, "team=red"));
    });
}

#[test]
fn an_apply_sets_a_tag_that_a_stuck_rollback_took_off_without_hearing_so() {
    story(async |sim| {
        apply(sim, &one_of_each()).await;
        let tagged = with(&one_of_each(), json!({"roles.app.tags": {"team": "red"}}));
        let instance =
            json!({"instances.web": {"instanceProfile": "app", "imageId": IMAGE, "instanceType": "t3.micro"}});
        always(sim, Mishap::Deny, "ec2:RunInstances");
        sim.world().faults.rules.push(Rule::once(Mishap::LoseReply, "iam:UntagRole", 0));
        always(sim, Mishap::Deny, "iam:UntagRole");
        ends(sim, NAME, sim.order(NAME, &with(&tagged, instance)), Status::Stuck).await;
        lift_denials(sim);

        apply(sim, &tagged).await;

        assert!(has_fact(sim, "team=red"));
    });
}

#[test]
fn an_apply_repairs_what_a_stuck_destroy_may_have_deleted_and_did_not() {
    story(async |sim| {
        let spec = json!({
            "policies": {"read": {"name": "read", "document": allow("s3:GetObject")}},
            "roles": {"app": {"name": "app", "trust": "ec2.amazonaws.com"}},
        });
        let ours = apply(sim, &spec).await.outputs;
        let damage = |aws: &mut Aws| {
            aws.update_trust(&ours.roles["app"].name, &trust(&["glue"]))?;
            aws.create_policy_version(&ours.policies["read"].arn, &PolicyDocument(allow("sns:Publish")))
        };
        sim.world().as_vandal(NAME, damage).unwrap();
        sleep(400_000).await;
        for function in ["delete-role", "delete-policy"] {
            sim.world().faults.rules.push(Rule { function, ..Rule::always(Mishap::LoseRequest, "iam:Delete") });
        }
        ends(sim, NAME, Order::Destroy, Status::Stuck).await;
        lift_denials(sim);

        apply(sim, &spec).await;

        assert!(!has_fact(sim, "glue") && !has_fact(sim, "sns:Publish"));
    });
}
