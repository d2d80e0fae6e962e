//! One deployment uses what another owns.

use futures::join;
use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::{RunView, Status},
    desk::Order,
};
use settle_sim::{
    Mishap, Rule, Sim,
    account::{LEGACY_ROLE, PATH, allow, aws_policy},
    aws::iam_arn,
    sleep,
};

use crate::{door_support::let_writes_age, support::*};

fn role(name: &str) -> String {
    iam_arn("role", PATH, name)
}

/// Two roles, a policy and a profile, all of fixed names.
fn owner() -> Value {
    let role = |name| json!({"name": name, "trust": ["ec2.amazonaws.com", "lambda.amazonaws.com"], "policies": [aws_policy(1)]});
    json!({
        "policies": {"read": {"name": "read", "document": allow("s3:GetObject")}},
        "roles": {"one": role("one"), "two": role("two")},
        "instanceProfiles": {"hosts": {"name": "hosts", "role": "two"}},
    })
}

fn function_on(role: &str, aliases: &[&str]) -> Value {
    json!({"functions": {"api": {"functionName": "fn-b", "role": role, "aliases": aliases}}})
}

fn instance_on_their_profile() -> Value {
    let profile = iam_arn("instance-profile", PATH, "hosts");
    json!({"instances": {"web": {"instanceProfile": profile, "imageId": IMAGE, "instanceType": "t3.micro"}}})
}

/// Each way in which a spec can use one of the owner's resources.
fn users() -> [Value; 5] {
    let policy = iam_arn("policy", PATH, "read");
    [
        function_on(&role("one"), &["live"]),
        instance_on_their_profile(),
        with(&fleet(), json!({"instanceProfiles.app.role": role("one")})),
        with(&fleet(), json!({"roles.app.policies": [policy]})),
        json!({"attachments": {"it": {"role": "one", "policies": [aws_policy(2)]}}}),
    ]
}

async fn other_applies(sim: &Sim, spec: &Value) -> RunView {
    ends(sim, "b", sim.order("b", spec), Status::Succeeded).await
}

async fn other_is_destroyed(sim: &Sim) {
    ends(sim, "b", Order::Destroy, Status::Succeeded).await;
}

async fn owner_is_ready(sim: &Sim) {
    apply(sim, &owner()).await;
    sleep(11_000).await;
}

async fn destroy_is_blocked(sim: &Sim) -> String {
    let run = ends(sim, NAME, Order::Destroy, Status::Stuck).await;
    assert!(error(&run).kind == Kind::Conflict && error(&run).message.contains("the deployment b"), "{:?}", run.error);
    error(&run).hint.clone().unwrap()
}

#[test]
fn a_blocked_destroy_names_the_deployment_and_goes_through_once_that_spec_has_changed() {
    for user in users() {
        story(async |sim| {
            let before = facts(sim);
            owner_is_ready(sim).await;
            other_applies(sim, &user).await;
            assert!(destroy_is_blocked(sim).await.contains("the spec of b"));
            assert_eq!(sim.drift("b").await.unwrap().steps, []);
            other_applies(sim, &json!({})).await;
            destroy(sim).await;
            assert_eq!(facts(sim), before);
        });
    }
}

#[test]
fn of_a_destroy_and_a_new_use_only_one_succeeds_whichever_starts_first() {
    for user in users() {
        let mut winners = std::collections::BTreeSet::new();
        for (owner_waits, user_waits) in [(9_000, 0), (1_000, 0), (0, 0), (0, 300), (0, 700), (0, 1_200), (0, 4_000)] {
            story(async |sim| {
                owner_is_ready(sim).await;
                // Slow removals keep the owner between its check and its last deletion for longer.
                for action in ["iam:RemoveRole", "iam:DetachRolePolicy", "iam:DeletePolicy"] {
                    sim.world().faults.rules.push(Rule { times: 4, ..Rule::always(Mishap::Throttle, action) });
                }
                let after = async |delay, name, order| {
                    sleep(delay).await;
                    sim.carry_out(name, order).await.unwrap()
                };
                let runs =
                    join!(after(owner_waits, NAME, Order::Destroy), after(user_waits, "b", sim.order("b", &user)));
                let statuses = (runs.0.status, runs.1.status);
                assert!(
                    matches!(statuses, (Status::Stuck, Status::Succeeded) | (Status::Succeeded, Status::Failed)),
                    "{user} {:?} {:?}",
                    runs.0.error,
                    runs.1.error
                );
                winners.insert(runs.0.status == Status::Succeeded);
            });
        }
        assert_eq!(winners.len(), 2, "{user}");
    }
}

#[test]
fn a_role_stays_for_the_drain_of_another_deployments_function_even_after_that_deployment_is_gone() {
    story(async |sim| {
        sim.world().aws.function("fn-b").unwrap().timeout = 900;
        owner_is_ready(sim).await;
        other_applies(sim, &function_on(&role("one"), &["live"])).await;
        other_is_destroyed(sim).await;
        let left_at = sim.now();
        assert!(ended_at(&destroy(sim).await) > left_at + 890_000);
    });
}

#[test]
fn an_alias_that_stays_behind_keeps_the_role_until_it_is_moved() {
    story(async |sim| {
        owner_is_ready(sim).await;
        other_applies(sim, &function_on(&role("one"), &["live"])).await;
        sim.world().aws.move_alias("fn-b", "beta", "2", None).unwrap();
        other_applies(sim, &function_on(LEGACY_ROLE, &["live"])).await;
        let hint = destroy_is_blocked(sim).await;
        assert!(hint.contains("the alias beta"), "{hint}");
        sim.world().aws.move_alias("fn-b", "beta", "1", None).unwrap();
        sleep(20_000).await;
        destroy(sim).await;
    });
}

#[test]
fn a_role_that_another_deployment_is_to_put_back_stays() {
    story(async |sim| {
        owner_is_ready(sim).await;
        sim.world().aws.set_role("fn-b", &role("one"), None).unwrap();
        sleep(5_000).await;
        other_applies(sim, &function_on(LEGACY_ROLE, &[])).await;
        sleep(60_000).await;
        destroy_is_blocked(sim).await;
        other_is_destroyed(sim).await;
        assert!(has_fact(sim, &format!("fn-b:$LATEST role {}", role("one"))) && has_fact(sim, "role one has"));
    });
}

#[test]
fn a_rollback_keeps_whole_what_another_deployment_has_begun_to_use() {
    for user in users() {
        story(async |sim| {
            let before = facts(sim);
            let launch = json!({"imageId": IMAGE, "instanceType": "t3.micro", "instanceProfile": "hosts"});
            let run = start(sim, &with(&owner(), json!({"options.settle": "5m", "instances.web": launch}))).await;
            sleep(20_000).await;
            other_applies(sim, &user).await;
            sim.cancel(&run).await.unwrap().unwrap();
            let run = sim.follow(&run).await;
            assert!(run.status == Status::Stuck && error(&run).message.contains("the deployment b"), "{:?}", run.error);
            other_is_destroyed(sim).await;
            destroy(sim).await;
            assert_eq!(facts(sim), before);
        });
    }
}

#[test]
fn deployments_that_were_stored_before_there_was_an_index_are_covered() {
    for user in users() {
        story(async |sim| {
            owner_is_ready(sim).await;
            other_applies(sim, &user).await;
            sim.world().table.remove_where(|key| key.sort.starts_with("use#") || key.partition == "installation");
            destroy_is_blocked(sim).await;
            other_is_destroyed(sim).await;
            destroy(sim).await;
            sim.check_nothing_claimed();
        });
    }
}

/// The simulation's check of promise 5 is what notices a second writer.
#[test]
fn the_lease_lasts_until_a_call_sent_late_in_an_invocation_has_landed() {
    for seed in 0..12 {
        let told = settle_sim::simulate(seed, false, async |sim| {
            sim.world().faults.latency = settle_sim::aws::Span(1_200, 1_200);
            sim.world().faults.rules.push(Rule::once(Mishap::LandLate, "iam:AttachRolePolicy", 4));
            let attach = |policies: Vec<usize>| json!({"attachments": {"it": {"role": "shared", "policies": Vec::from_iter(policies.into_iter().map(aws_policy))}}});
            let first = start(sim, &attach(vec![1, 2, 3, 4, 5])).await;
            until(sim, "iam:AttachRolePolicy").await;
            other_applies(sim, &attach(vec![6])).await;
            assert_eq!((sim.follow(&first).await.status, hits(sim).len()), (Status::Succeeded, 1));
        });
        told.unwrap_or_else(|broken| panic!("{broken}"));
    }
}

#[test]
fn the_lease_of_a_function_that_died_lasts_until_its_last_call_has_landed() {
    story(async |sim| {
        sim.world().faults.rules.push(Rule::once(Mishap::CrashAfter, "iam:AttachRolePolicy", 0));
        let attach = |policy| json!({"attachments": {"it": {"role": "shared", "policies": [aws_policy(policy)]}}});
        start(sim, &attach(1)).await;
        until(sim, "iam:AttachRolePolicy").await;

        let (_, writes) = writes_of(sim, other_applies(sim, &attach(2))).await;

        // It could have sent a call until its timeout of 30 s, and that may take 35 s to land.
        assert!(writes.times("iam:AttachRolePolicy")[0] > hits(sim)[0] + 64_000);
    });
}

#[test]
fn a_function_waits_for_the_edit_of_our_policy_that_is_on_another_deployments_role() {
    story(async |sim| {
        let ours = |action| json!({"policies": {"read": {"name": "read", "document": allow(action)}}});
        apply(sim, &ours("s3:GetObject")).await;
        let role_of_b =
            json!({"name": "one", "trust": ["lambda.amazonaws.com"], "policies": [iam_arn("policy", PATH, "read")]});
        ends(sim, "b", sim.order("b", &json!({"roles": {"one": role_of_b}})), Status::Succeeded).await;
        let_writes_age().await;

        // The checks of promise 1 see the switch and the edit.
        apply(sim, &with(&ours("s3:PutObject"), function_on(&role("one"), &[]))).await;
    });
}

#[test]
fn a_policy_that_a_stuck_run_could_not_detach_is_blamed_on_that_deployment() {
    story(async |sim| {
        apply(sim, &json!({"policies": {"read": {"name": "read", "document": allow("s3:GetObject")}}})).await;
        let role_with = |policies| json!({"roles": {"one": {"trust": "ec2.amazonaws.com", "policies": policies}}});
        ends(sim, "b", sim.order("b", &role_with(vec![iam_arn("policy", PATH, "read")])), Status::Succeeded).await;
        always(sim, Mishap::Deny, "iam:DetachRolePolicy");
        ends(sim, "b", sim.order("b", &role_with(vec![])), Status::Stuck).await;
        sim.world().heal();

        let run = ends(sim, NAME, Order::Destroy, Status::Stuck).await;

        assert!(error(&run).hint.as_ref().unwrap().starts_with("Apply b without this policy"), "{:?}", run.error);
        ends(sim, "b", sim.order("b", &role_with(vec![])), Status::Succeeded).await;
        destroy(sim).await;
    });
}

#[test]
fn a_removal_that_was_given_up_does_not_keep_a_later_user_from_applying() {
    story(async |sim| {
        apply(sim, &owner()).await;
        always(sim, Mishap::Deny, "iam:DeleteRole");
        ends(sim, NAME, Order::Destroy, Status::Stuck).await;
        sim.world().heal();
        apply(sim, &owner()).await;
        let_writes_age().await;
        other_applies(sim, &instance_on_their_profile()).await;

        ends(sim, NAME, Order::Destroy, Status::Stuck).await;

        other_applies(sim, &instance_on_their_profile()).await;
    });
}
