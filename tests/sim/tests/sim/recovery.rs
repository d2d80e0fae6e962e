//! Stuck runs, dead executions, and writes that land late.

use serde_json::json;
use settle_core::{
    api::{Door, Status},
    desk::Order,
    ports::{Expect, Item, Write},
};
use settle_sim::{
    Mishap, Rule,
    account::{FUNCTION_TIMEOUT, aws_policy},
    aws::Span,
    sleep,
};
use settle_spec::Principal;

use crate::support::*;

#[test]
fn a_rollback_that_cannot_finish_is_stuck_and_the_next_run_clears_it() {
    story(async |sim| {
        let before = facts(sim);
        always(sim, Mishap::Deny, "iam:DeleteRole");
        always(sim, Mishap::Deny, "ec2:RunInstances");
        let stuck = ends(sim, NAME, sim.order(NAME, &fleet()), Status::Stuck).await;
        assert!(matches!(error(&stuck).remaining.as_slice(), [role] if role.contains(":role/")), "{:?}", stuck.error);
        sim.world().heal();
        apply(sim, &fleet()).await;
        assert_eq!(facts(sim).iter().filter(|fact| fact.contains("settle:resource=roles.app")).count(), 1);
        destroy(sim).await;
        assert_eq!(facts(sim), before);
    });
}

#[test]
fn a_revocation_that_cannot_finish_is_stuck_and_the_next_run_clears_it() {
    story(async |sim| {
        let first = apply(sim, &fleet()).await;
        let spec = with(&fleet(), json!({"roles.app.policies": []}));
        always(sim, Mishap::Deny, "iam:DetachRolePolicy");
        let stuck = ends(sim, NAME, sim.order(NAME, &spec), Status::Stuck).await;
        assert!(error(&stuck).remaining.concat().contains(&first.outputs.policies["read"].name), "{:?}", stuck.error);
        sim.world().heal();
        assert_eq!(writes_of(sim, apply(sim, &spec)).await.1.actions(), ["iam:DetachRolePolicy"]);
    });
}

#[test]
fn a_role_that_a_stuck_rollback_could_not_return_to_is_drained_by_the_next_run() {
    story(async |sim| {
        sim.world().aws.delays.iam_to_lambda = Span::default();
        let on_role = |prefix: &str| {
            json!({
                "roles": {"app": {"namePrefix": prefix, "trust": ["lambda.amazonaws.com"], "policies": [aws_policy(1)]}},
                "functions": {"api": {"functionName": "fn-a", "role": "app", "check": {"payload": {}}}},
            })
        };
        apply(sim, &on_role("blue-")).await;
        sim.world().aws.function("fn-a").unwrap().is_broken = true;
        let switch = "lambda:UpdateFunctionConfiguration";
        sim.world().faults.rules.push(Rule::once(Mishap::Deny, switch, 1));

        let both = async {
            ends(sim, NAME, sim.order(NAME, &on_role("green-")), Status::Stuck).await;
            apply(sim, &on_role("green-")).await
        };
        let (_, writes) = writes_of(sim, both).await;

        assert_eq!(hits(sim).len(), 1);
        assert!(writes.gap(switch, "iam:DetachRolePolicy") >= u64::from(FUNCTION_TIMEOUT) * 1000, "{writes:?}");
    });
}

#[test]
fn a_fixed_name_can_be_taken_again_while_reads_still_show_its_last_bearer() {
    story(async |sim| {
        let named = |name: &str| json!({"roles": {"app": {"name": name, "trust": ["ec2.amazonaws.com"]}}});
        apply(sim, &named("first")).await;
        sim.world().aws.delays.iam = Span::exactly(4);
        apply(sim, &named("second")).await;
        assert!(sim.world().aws.get_role("first").is_ok() && !has_fact(sim, "first"), "the read is not stale");
        assert_eq!(apply(sim, &named("first")).await.outputs.roles["app"].name, "first");
    });
}

#[test]
fn destroy_stops_at_what_somebody_else_attached_and_names_it() {
    story(async |sim| {
        let before = facts(sim);
        let role = Principal::role(&apply(sim, &fleet()).await.outputs.roles["app"].name);
        sim.world().aws.attach_policy(&role, &aws_policy(9)).unwrap();
        let stuck = ends(sim, NAME, Order::Destroy, Status::Stuck).await;
        assert!(format!("{:?}", stuck.error).contains(&aws_policy(9)), "{:?}", stuck.error);
        sim.world().aws.detach_policy(&role, &aws_policy(9)).unwrap();
        destroy(sim).await;
        assert_eq!(facts(sim), before);
    });
}

#[test]
fn a_stopped_execution_is_rolled_back_with_or_without_its_status_event() {
    for lost in [0.0, 1.0] {
        story(async |sim| {
            sim.world().faults.lost_status_events = lost;
            let (before, run) = (facts(sim), start(sim, &fleet()).await);
            until(sim, "ec2:RunInstances").await;
            sim.with(|world| world.executions.abort(&world.executions.running()[0]));
            assert!(matches!(sim.follow(&run).await.status, Status::Failed | Status::Cancelled));
            assert_eq!(facts(sim), before);
            sim.come_to_rest().await;
        });
    }
}

#[test]
fn an_execution_stopped_after_the_commit_is_finished() {
    story(async |sim| {
        let first = apply(sim, &fleet()).await;
        let run = start(sim, &with(&fleet(), json!({"roles.app.namePrefix": "green-"}))).await;
        until(sim, "iam:RemoveRoleFromInstanceProfile").await;
        sim.with(|world| world.executions.abort(&world.executions.running()[0]));
        assert_eq!(sim.follow(&run).await.status, Status::Succeeded);
        assert!(!has_fact(sim, &first.outputs.roles["app"].name));
    });
}

#[test]
fn a_request_that_was_recorded_and_never_started_is_started_by_the_reaper() {
    story(async |sim| {
        let first = start(sim, &fleet()).await;
        always(sim, Mishap::LoseRequest, "states:StartExecution");
        let second = start(sim, &with(&fleet(), json!({"instances.web.count": 3}))).await;
        assert_eq!(sim.follow(&first).await.status, Status::Succeeded);
        assert_eq!((sim.follow(&second).await.status, hits(sim).len()), (Status::Succeeded, 1));
    });
}

#[test]
fn a_newer_request_supersedes_one_that_waits() {
    story(async |sim| {
        let mut runs = Vec::new();
        for count in 1..=3 {
            runs.push(start(sim, &with(&fleet(), json!({"instances.web.count": count}))).await);
        }
        for (run, status) in runs.iter().zip([Status::Succeeded, Status::Superseded, Status::Succeeded]) {
            assert_eq!(sim.follow(run).await.status, status);
        }
    });
}

#[test]
fn a_create_that_lands_after_its_rollback_is_swept_away() {
    for action in ["iam:CreateRole", "iam:CreatePolicy", "iam:CreateInstanceProfile", "ec2:RunInstances"] {
        story(async |sim| {
            always(sim, Mishap::LandVeryLate, action);
            // So short a deadline that the rollback has given up waiting before the first call lands.
            let options = json!({"deadline": "3s", "settle": "0s"});
            let spec = with(&fleet(), json!({"options": options, "instances.web.instanceProfile": null}));
            let before = facts(sim);
            // The call lands at a random time, and the rollback itself still catches an early one.
            for _ in 0..10 {
                ends(sim, NAME, sim.order(NAME, &spec), Status::Failed).await;
                sim.come_to_rest().await;
                assert_eq!(facts(sim), before);
                if sim.world().audit.ended.last().is_some_and(|run| run.door == Door::Reaper) {
                    return;
                }
            }
            panic!("the reaper never had to sweep up after {action}");
        });
    }
}

#[test]
fn a_finish_that_has_to_try_again_stores_one_inventory() {
    story(async |sim| {
        let items = |wanted: fn(&Item) -> bool| -> Vec<Item> {
            sim.world().table.items().filter(|item| wanted(item)).cloned().collect()
        };
        let inventories = || items(|item| item.key.sort.starts_with("blob#") && item.expires_at.is_none());
        let run = start(sim, &fleet()).await;
        until(sim, "ec2:RunInstances").await;
        while inventories().is_empty() {
            assert!(sim.now() < 600_000, "no inventory");
            sleep(1).await;
        }
        let first_try = inventories().remove(0);

        let deployment = items(|item| item.key.partition == "deployments").remove(0);
        let overtaking = Write::Put(Item { revision: "another request's".into(), ..deployment }, Expect::Anything);
        assert_eq!(sim.world().table.write(&[overtaking]), Ok(true));

        assert_eq!(sim.follow(&run).await.status, Status::Succeeded);
        assert!(matches!(&inventories()[..], [only] if only.revision != first_try.revision), "{:?}", inventories());
    });
}

#[test]
fn a_rollback_does_not_put_back_a_profile_that_a_stuck_rollback_took_off() {
    story(async |sim| {
        let instances = settle_sim::account::existing_instances(&sim.world().aws, NAME);
        let instance = instances.iter().find(|id| has_fact(sim, &format!("{id}: profile None"))).unwrap();
        let association = json!({"instanceIds": [instance], "instanceProfile": "app"});
        let spec = with(&fleet(), json!({"associations.old": association}));
        always(sim, Mishap::LoseReply, "ec2:DisassociateIamInstanceProfile");
        let run = start(sim, &spec).await;
        until(sim, "ec2:AssociateIamInstanceProfile").await;
        sim.cancel(&run).await;
        until(sim, "ec2:DisassociateIamInstanceProfile").await;
        always(sim, Mishap::Deny, "ec2:DescribeIamInstanceProfileAssociations");
        assert_eq!(sim.follow(&run).await.status, Status::Stuck);

        // The destroy's step on the association dies before it has changed anything, and the run is cancelled.
        let crash = Rule { function: "associate-profile", ..Rule::once(Mishap::CrashBefore, "ec2:", 0) };
        sim.world().faults.rules = vec![crash];
        let run = sim.submit(&sim.request(NAME, Order::Destroy)).await.unwrap();
        while hits(sim).is_empty() {
            assert!(sim.now() < 3_600_000, "the step never ran");
            sleep(100).await;
        }
        sim.cancel(&run).await;
        assert_eq!(sim.follow(&run).await.status, Status::Cancelled);
        assert!(has_fact(sim, &format!("{instance}: profile None")));
    });
}
