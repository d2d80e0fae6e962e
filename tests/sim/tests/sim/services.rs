//! The roles of ECS services: what a run waits for, what it refuses, and what it leaves to the service's owner.

use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::Status,
    desk::Order,
    drift,
    ports::{RoleField, ServiceView},
};
use settle_sim::{
    Sim,
    account::{LEGACY_ROLE, SHARED, allow},
    aws::{Span, iam_arn},
    sleep,
};

use crate::{door_support::let_writes_age, support::*};

const SERVICE: &str = "svc-a";

fn on_role(name: &str) -> Value {
    json!({
        "roles": {"app": {"name": name, "trust": ["ecs-tasks.amazonaws.com"], "inlinePolicies": {"own": allow("s3:GetObject")}}},
        "services": {"web": {"cluster": "prod", "serviceName": SERVICE, "taskRole": "app"}},
    })
}

fn role_in(sim: &Sim, field: RoleField) -> String {
    sim.world().aws.ecs.current(SERVICE).roles[&field].clone()
}

fn task_role(sim: &Sim) -> String {
    role_in(sim, RoleField::TaskRole)
}

fn release_number(sim: &Sim) -> Value {
    sim.world().aws.ecs.current(SERVICE).settings["release"].clone()
}

fn release(sim: &Sim, number: u32) {
    sim.world().aws.release_service(SERVICE, |revision| revision.settings["release"] = number.into());
}

#[test]
fn only_the_role_that_the_spec_names_changes_and_a_second_apply_writes_nothing() {
    story(async |sim| {
        let settings = sim.world().aws.ecs.current(SERVICE).settings.clone();
        let run = apply(sim, &on_role("blue")).await;
        assert_eq!(task_role(sim), run.outputs.roles["app"].arn);
        assert_eq!(role_in(sim, RoleField::ExecutionRole), LEGACY_ROLE);
        assert_eq!(sim.world().aws.ecs.current(SERVICE).settings, settings);
        let (_, writes) = writes_of(sim, apply(sim, &on_role("blue"))).await;
        assert_eq!(writes.actions(), [""; 0]);
    });
}

#[test]
fn the_old_role_keeps_its_policy_until_the_last_old_task_has_stopped() {
    story(async |sim| {
        let blue = apply(sim, &on_role("blue")).await.outputs.roles["app"].arn.clone();
        sim.world().aws.delays.task_stop = Span::exactly(120);
        let (_, writes) = writes_of(sim, apply(sim, &on_role("green"))).await;
        let last_task_stopped = sim.world().aws.ecs.needs_until(&blue).unwrap();
        assert!(last_task_stopped >= writes.times("ecs:UpdateService")[0] + 120_000);
        assert!(writes.times("iam:DeleteRolePolicy")[0] >= last_task_stopped, "{writes:?}");
    });
}

#[test]
fn a_role_that_ecs_sees_late_is_waited_for() {
    story(async |sim| {
        sim.world().aws.delays.iam_to_ecs = Span::exactly(70);
        let (run, writes) = writes_of(sim, apply(sim, &on_role("blue"))).await;
        assert!(ended_at(&run) >= writes.times("iam:CreateRole")[0] + 70_000);
        assert_eq!(task_role(sim), run.outputs.roles["app"].arn);
    });
}

#[test]
fn tasks_that_crash_on_the_new_role_roll_the_run_back_with_or_without_a_circuit_breaker() {
    for has_circuit_breakers in [true, false] {
        story(async |sim| {
            apply(sim, &on_role("blue")).await;
            let crash = ("EssentialContainerExited", "Essential container in task exited".into());
            sim.world().aws.ecs.has_circuit_breakers = has_circuit_breakers;
            sim.world().aws.ecs.failures.insert("green".into(), crash);
            let run = fails(sim, &on_role("green")).await;
            assert_eq!((error(&run).kind, error(&run).resource.as_deref()), (Kind::Invalid, Some("services.web")));
            assert!(error(&run).message.contains("Essential container in task exited"), "{:?}", run.error);
            assert!(task_role(sim).ends_with("/blue"));
        });
    }
}

#[test]
fn an_outside_role_that_does_not_trust_ecs_is_refused_before_any_write() {
    story(async |sim| {
        let role = iam_arn("role", "/", SHARED);
        let spec = with(&on_role("blue"), json!({"roles": null, "services.web.taskRole": role}));
        let fault = refused(sim, sim.order(NAME, &spec)).await;
        assert!(fault.message.contains("ecs-tasks.amazonaws.com"), "{fault:?}");
    });
}

#[test]
fn services_that_cannot_be_followed_or_undone_are_refused_with_the_reason() {
    type Edit = fn(&mut ServiceView);
    let cases: [(Edit, &str); 3] = [
        (|view| view.controller = "CODE_DEPLOY".into(), "its deployment controller is CODE_DEPLOY"),
        (|view| view.strategy = "BLUE_GREEN".into(), "its strategy is BLUE_GREEN"),
        (|view| view.is_express = true, "it is an Express service"),
    ];
    for (edit, why) in cases {
        story(async |sim| {
            sim.world().aws.ecs.services.edit(&SERVICE.into(), 0, |service| edit(&mut service.view));
            let fault = refused(sim, sim.order(NAME, &on_role("blue"))).await;
            assert!(fault.message.contains(why), "{fault:?}");
        });
    }
}

#[test]
fn a_service_that_is_absent_closed_or_claimed_is_refused() {
    story(async |sim| {
        let absent = with(&on_role("blue"), json!({"services.web.serviceName": "typo"}));
        assert!(refused(sim, sim.order(NAME, &absent)).await.message.contains("the service typo in the cluster prod"));
        ends(sim, "b", sim.order("b", &on_role("theirs")), Status::Succeeded).await;
        assert_eq!(refused(sim, sim.order(NAME, &on_role("blue"))).await.kind, Kind::Conflict);
    });
    story(async |sim| {
        sim.world().installation.guardrails.managed_services.clear();
        let closed = with(&on_role("blue"), json!({"services.web.serviceName": "svc-c"}));
        let fault = refused(sim, sim.order(NAME, &closed)).await;
        assert!(format!("{fault:?}").contains("ManagedServices"), "{fault:?}");
    });
}

#[test]
fn a_rollout_under_way_is_not_overwritten() {
    story(async |sim| {
        sim.world().aws.delays.task_start = Span::exactly(60);
        release(sim, 7);
        let fault = refused(sim, sim.order(NAME, &on_role("blue"))).await;
        assert!(fault.kind == Kind::Conflict && fault.message.contains("another rollout"), "{fault:?}");
    });
}

#[test]
fn a_release_between_the_copy_and_the_update_is_kept_and_fails_the_run() {
    story(async |sim| {
        let run = start(sim, &on_role("blue")).await;
        while sim.world().aws.ecs.revisions[SERVICE].len() < 2 {
            sleep(10).await;
        }
        release(sim, 7);
        let run = sim.follow(&run).await;
        assert_eq!((run.status, error(&run).kind), (Status::Failed, Kind::Conflict));
        assert_eq!((release_number(sim), task_role(sim)), (json!(7), LEGACY_ROLE.into()));
    });
}

#[test]
fn a_destroy_puts_the_first_role_on_the_owners_latest_release() {
    story(async |sim| {
        apply(sim, &on_role("blue")).await;
        release(sim, 7);
        let_writes_age().await;
        assert!(sim.drift(NAME).await.unwrap().steps.is_empty(), "a release that keeps the role is no drift");
        destroy(sim).await;
        assert_eq!((release_number(sim), task_role(sim)), (json!(7), LEGACY_ROLE.into()));
        assert!(!has_fact(sim, "blue"));
    });
}

#[test]
fn a_release_on_the_old_role_is_drift_and_its_repair_keeps_that_release() {
    story(async |sim| {
        let run = apply(sim, &with(&on_role("blue"), json!({"options": {"onDrift": "repair"}}))).await;
        let_writes_age().await;
        sim.world().aws.release_service(SERVICE, |revision| {
            revision.settings["release"] = 7.into();
            revision.roles.insert(RoleField::TaskRole, LEGACY_ROLE.into());
        });
        sim.report_change(drift::Subject::Service { cluster: "prod".into(), name: SERVICE.into() }).await;
        sim.come_to_rest().await;
        assert_eq!((release_number(sim), task_role(sim)), (json!(7), run.outputs.roles["app"].arn.clone()));
    });
}

#[test]
fn a_role_is_not_deleted_while_a_service_outside_the_spec_runs_on_it() {
    story(async |sim| {
        let spec = with(&on_role("blue"), json!({"services": null}));
        let role = apply(sim, &spec).await.outputs.roles["app"].arn.clone();
        let_writes_age().await;
        sim.world().aws.release_service("svc-c", |revision| drop(revision.roles.insert(RoleField::TaskRole, role)));
        let_writes_age().await;
        let before = facts(sim);
        let run = sim.carry_out(NAME, Order::Destroy).await.unwrap();
        assert!(error(&run).message.contains("the service prod/svc-c"), "{:?}", run.error);
        assert_eq!(facts(sim), before);
    });
}
