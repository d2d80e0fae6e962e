//! Stuck runs, dead executions, and writes that land late.

use serde_json::json;
use settle_core::{
    api::{Door, Status},
    desk::Order,
};
use settle_sim::{Mishap, account::aws_policy};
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
            let spec = with(&fleet(), json!({"options.deadline": "20s", "instances.web.instanceProfile": null}));
            let before = facts(sim);
            ends(sim, NAME, sim.order(NAME, &spec), Status::Failed).await;
            sim.come_to_rest().await;
            assert_eq!(facts(sim), before);
            assert_eq!(sim.world().audit.ended.last().map(|run| run.door), Some(Door::Reaper), "{action}");
        });
    }
}
