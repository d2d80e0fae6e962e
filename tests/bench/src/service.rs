//! Replacing the task role of a service, and how long its tasks run on a role that is gone or stripped.

use std::time::Duration;

use serde_json::{Value, json};
use settle_e2e::{Delay, Deployment, Effect, Faults, READ_POLICY, Rule, Sandbox, eventually};

use crate::{
    report::Report,
    terraform::{SERVICE, Terraform},
    trial::Trial,
};

const ROLE_DELAY_SECONDS: f64 = 8.0;
/// To start, and again to stop. It is how long ECS gives a container to stop by default.
const TASK_TIME: Duration = Duration::from_secs(30);

struct Outcome {
    trial: Trial,
    exposed_seconds: f64,
}

pub async fn measure(sandbox: &Sandbox, terraform: Option<&Terraform>, report: &Report) {
    let peer = async |waits| Some(peer(sandbox, terraform?, waits).await);
    let (default, waiting) = tokio::join!(peer(false), peer(true));
    let ours = ours(sandbox).await;
    let work = |it: &Outcome| format!("{:.1} s, {} calls", it.trial.seconds(), it.trial.calls.len());
    let exposure = |it: &Outcome| format!("{:.1} s", it.exposed_seconds);
    let both = |describe: &dyn Fn(&Outcome) -> String| {
        let (default, waiting) = (describe(default.as_ref()?), describe(waiting.as_ref()?));
        Some(format!("{default}; {waiting} with `wait_for_steady_state`"))
    };
    report.note("a service's task role is replaced", work(&ours), both(&work));
    let measure = "… a task ran on a stripped or deleted role for";
    report.note(measure, exposure(&ours), both(&exposure));
}

async fn ours(sandbox: &Sandbox) -> Outcome {
    let shop = sandbox.deployment("service");
    let service = shop.existing_service("web", json!({})).await;
    let spec = |colour| {
        let role = json!({
            "name": shop.name_for(colour), "trust": ["ecs-tasks.amazonaws.com"], "inlinePolicies": {"queues": READ_POLICY},
        });
        json!({"roles": {"task": role}, "services": {"web": {"cluster": "prod", "serviceName": service, "taskRole": "task"}}})
    };
    Trial::settle(&shop, &spec("blue")).await.succeeded();
    slow_down(&shop).await;
    judge(&shop, Trial::settle(&shop, &spec("green")).await.succeeded()).await
}

async fn peer(sandbox: &Sandbox, terraform: &Terraform, waits: bool) -> Outcome {
    let shop = sandbox.deployment("tf-service");
    let apply = async |colour| {
        let variables = [format!("-var=colour={colour}"), format!("-var=waits={waits}")];
        terraform.apply(&shop, SERVICE, &[&variables[0], &variables[1]]).await.succeeded()
    };
    apply("blue").await;
    slow_down(&shop).await;
    judge(&shop, apply("green").await).await
}

async fn slow_down(shop: &Deployment) {
    shop.faults(Faults::consumers_lag(Delay::seconds(ROLE_DELAY_SECONDS))).await;
    shop.rule(Rule::new(Effect::SlowTasks(TASK_TIME)).action("UpdateService")).await;
}

/// Compares the emulator's record of each old task with the proxy's record of the first write that took from its role.
async fn judge(shop: &Deployment, trial: Trial) -> Outcome {
    let old_role = shop.name_for("blue");
    let removals = trial.calls.iter().filter(|call| call.action.starts_with("DeleteRole") && call.succeeded());
    let of_old_role = removals.filter(|call| call.parameter("RoleName") == Some(&old_role));
    let stripped_at = of_old_role.map(|call| call.started_ms).min().expect("the old role's removal") as f64 / 1000.0;
    let stop_times = eventually("the old tasks stop", async || {
        let is_old = |task: &&Value| task["taskRoleArn"].as_str().is_some_and(|arn| arn.ends_with(&old_role));
        let tasks = shop.tasks_of(&shop.name_for("web")).await;
        tasks.iter().filter(is_old).map(|task| task["stoppedAt"].as_f64()).collect::<Option<Vec<_>>>()
    });
    let last_stop = stop_times.await.into_iter().reduce(f64::max).expect("an old task");
    Outcome { trial, exposed_seconds: (last_stop - stripped_at).max(0.0) }
}
