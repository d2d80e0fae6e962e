use serde_json::{Value, json};
use settle_e2e::{CLUSTER, Deployment, Effect, Faults, Rule, eventually, quick};

use super::output;
use crate::{evidence::*, faults::assert_says};

fn on_role(colour: &str) -> String {
    quick(&format!(
        "roles:
  task:
    name: $NAME-{colour}
    trust: [ecs-tasks.amazonaws.com]
    inlinePolicies: {{queues: {{Statement: {{Effect: Allow, Action: 'sqs:ListQueues', Resource: '*'}}}}}}
services: {{web: {{cluster: prod, serviceName: $NAME-web, taskRole: task}}}}"
    ))
}

async fn service_on_an_old_role(shop: &Deployment, mut revision: Value) -> String {
    let old = shop.existing_role("old", "ecs-tasks.amazonaws.com").await.arn;
    (revision["taskRoleArn"], revision["executionRoleArn"]) = (json!(old), json!(old));
    shop.existing_service("web", revision).await
}

/// What a copy of a revision must keep.
fn settings(mut revision: Value) -> Value {
    for field in ["taskDefinitionArn", "revision", "registeredAt", "taskRoleArn"] {
        revision[field].take();
    }
    revision
}

#[tokio::test]
async fn a_service_moves_with_every_other_field_and_no_task_outlives_its_roles_policy() {
    let shop = Deployment::new("service");
    let fields = json!({
        "cpu": "256", "memory": "512", "enableFaultInjection": true, "tags": [{"key": "team", "value": "shop"}],
        "fieldThatTheSdkLacks": {"é": [1.5]},
    });
    let service = service_on_an_old_role(&shop, fields).await;
    let (before, first) = (shop.snapshot().await, shop.revision_of(&service).await);

    let blue = shop.apply(&on_role("blue")).await.succeeds();
    let green = shop.apply(&on_role("green")).await.succeeds();

    let revision = shop.revision_of(&service).await;
    assert_eq!(revision["taskRoleArn"], output(&green, "roles", "task", "arn"));
    assert_eq!(revision["fieldThatTheSdkLacks"], json!({"é": [1.5]}));
    assert_eq!(settings(revision), settings(first));
    let stripped_at = shop.calls_to("DeleteRolePolicy").await[0].started_ms as f64 / 1000.0;
    let mut tasks = shop.tasks_of(&service).await;
    tasks.retain(|task| task["taskRoleArn"] == output(&blue, "roles", "task", "arn"));
    assert_eq!(tasks.len(), 2);
    assert!(tasks.iter().all(|task| task["stoppedAt"].as_f64().is_some_and(|at| at <= stripped_at)), "{tasks:#?}");
    assert_converged(&shop, &on_role("green")).await;
    shop.destroy().await.succeeds();
    shop.assert_back_to(&before).await;
}

#[tokio::test]
async fn tasks_that_fail_to_start_roll_the_run_back_with_their_reason() {
    let shop = Deployment::new("no-start");
    let service = service_on_an_old_role(&shop, json!({})).await;
    let (before, first) = (shop.snapshot().await, shop.revision_of(&service).await);
    let reason = "CannotStartContainerError: the entry point is not executable";
    let failure = shop.rule(Rule::new(Effect::FailTasks(reason.into())).action("UpdateService").nth(1)).await;

    let run = shop.apply(&on_role("blue")).await.exits(1);

    assert_eq!(failure.fired().await, 1);
    assert_says(&run["error"], &["services.web", reason]);
    assert_eq!(shop.revision_of(&service).await, first);
    let copy = shop.ecs("DescribeTaskDefinition", json!({"taskDefinition": format!("{service}:2")})).await;
    assert_eq!(copy["taskDefinition"]["status"], "INACTIVE");
    shop.assert_back_to(&before).await;
}

#[tokio::test]
async fn a_run_waits_while_ecs_cannot_assume_the_new_role_and_a_cancel_takes_the_service_back() {
    let shop = Deployment::new("late-task");
    let service = service_on_an_old_role(&shop, json!({})).await;
    let without_breaker = json!({"cluster": CLUSTER, "service": service, "deploymentConfiguration": {}});
    shop.ecs("UpdateService", without_breaker).await;
    let before = shop.snapshot().await;
    shop.faults(Faults::consumers_lag(never())).await;
    shop.start(&on_role("blue")).await;

    eventually("the run says what it waits for", async || {
        let status = shop.command("status", &[]).await.stdout;
        status.contains("ECS cannot use the new role yet; a task stopped with: ECS was unable to assume").then_some(())
    })
    .await;
    shop.command("cancel", &[]).await;

    assert_eq!(shop.finish().await.exits(1)["status"], "cancelled");
    shop.assert_back_to(&before).await;
}

#[tokio::test]
async fn the_emulators_rollouts_take_time_and_fail_for_any_client() {
    let shop = Deployment::new("rollout");
    let service = service_on_an_old_role(&shop, json!({})).await;
    let first = shop.service(&service).await["taskDefinition"].take();
    let mut revision = shop.revision_of(&service).await;
    revision["taskRoleArn"] = json!(shop.existing_role("for-hosts", "ec2.amazonaws.com").await.arn);
    shop.ecs("RegisterTaskDefinition", revision).await;

    let update = json!({"cluster": CLUSTER, "service": service, "taskDefinition": service});
    let rollouts = shop.ecs("UpdateService", update).await["service"]["deployments"].take();

    assert_eq!([&rollouts[0]["rolloutState"], &rollouts[1]["runningCount"]], [&json!("IN_PROGRESS"), &json!(2)]);
    let is_rolled_back = |now: &Value| now["taskDefinition"] == first && items(&now["deployments"]).len() == 1;
    let now = eventually("ECS rolls back", async || Some(shop.service(&service).await).filter(is_rolled_back)).await;
    assert_says(&now["events"], &["unable to assume the role", "deployment failed", "rolling back"]);
}
