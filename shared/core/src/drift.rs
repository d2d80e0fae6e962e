//! Notices changes that others make: on a schedule, and when CloudTrail reports one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use settle_spec::{OnDrift, Principal, PrincipalKind, Spec};

use crate::{
    desk::{self, Order, Request},
    env::Env,
    model::{
        AwsResult, CoreResult, DRIFT_MERGE, Deployment, Door, Error, INVOCATION_BUDGET, MAX_EVENT_BYTES, MAX_REPAIRS,
        PlanView, REPAIR_WINDOW, Target, Time, Watch, digest, to_json,
    },
    ports::Metric,
    query,
    store::{self, Batch, DEPLOYMENTS, Record, Stored},
};

const DUE: &str = "drift";

/// Something that an event names. IAM's are given by name or ARN.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Role(String),
    User(String),
    Group(String),
    Policy(String),
    Profile(String),
    Instance(String),
    Function(String),
    Bucket(String),
}

/// When to check a deployment next. It has only one of these, so a burst of changes leads to one check.
#[derive(Default, Serialize, Deserialize)]
struct Due {
    at: Time,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct History {
    /// When an event last caused an immediate check.
    prompted_at: Time,
    /// A digest of the drift that was last published; empty when there was none.
    published: String,
    /// A digest of the spec that `repairs` were made for.
    spec: String,
    repairs: Vec<Time>,
    halted: bool,
}

impl Record for Due {}
impl Record for History {}

/// Checks at once after the first change. A second check follows, to see the rest of a burst and what was still stale.
pub async fn on_change(env: &Env, subjects: &[Subject]) -> AwsResult<()> {
    check_changed(env, subjects).await.map_err(Error::into_released)
}

async fn check_changed(env: &Env, subjects: &[Subject]) -> CoreResult<()> {
    if env.installation.paused {
        return Ok(());
    }
    let mut names = BTreeSet::new();
    for subject in subjects {
        names.extend(Watch::all_on(env, &subject.target()).await?.into_iter().map(|watch| watch.deployment));
    }
    let (now, mut to_check) = (env.now(), Vec::new());
    for name in names {
        let mut batch = Batch::new(env);
        let earlier = store::get::<Due>(env, &store::key(DUE, &name)).await?.filter(|due| due.at > now);
        batch.overwrite(store::key(DUE, &name), Due { at: earlier.map_or(now.plus(DRIFT_MERGE), |due| due.at) });
        batch.commit().await?;
        let mut history = History::load(env, &name).await?;
        if now >= history.prompted_at.plus(DRIFT_MERGE) {
            history.prompted_at = now;
            if history.save(env).await? {
                to_check.push(name);
            }
        }
    }
    for name in to_check {
        if env.now() < now.plus(INVOCATION_BUDGET) {
            check_or_log(env, &name).await;
        }
    }
    Ok(())
}

/// Makes every deployment due.
pub async fn on_schedule(env: &Env) -> AwsResult<()> {
    if env.installation.paused {
        return Ok(());
    }
    let mut batch = Batch::new(env);
    for deployment in store::all::<Deployment>(env, DEPLOYMENTS, "").await.map_err(Error::into_released)? {
        if deployment.inventory.is_some() {
            batch.overwrite(store::key(DUE, &deployment.key.sort), Due { at: env.now() });
        }
    }
    batch.commit_in_parts().await?;
    check_due(env).await
}

/// Checks as many as one invocation has time for, the longest overdue first.
pub async fn check_due(env: &Env) -> AwsResult<()> {
    if env.installation.paused {
        return Ok(());
    }
    let now = env.now();
    let mut due = store::all::<Due>(env, DUE, "").await.map_err(Error::into_released)?;
    due.retain(|due| due.at <= now);
    due.sort_by_key(|due| due.at);
    for mut due in due {
        if env.now() >= now.plus(INVOCATION_BUDGET) {
            break;
        }
        // It is rescheduled first, so that a check which crashes, or meets a busy deployment, is made again later.
        due.at = env.now().plus(DRIFT_MERGE);
        if due.save(env).await? && check_or_log(env, &due.key.sort).await {
            store::remove(env, &due).await?;
        }
    }
    Ok(())
}

/// Returns `false` when the check should be made again soon.
async fn check_or_log(env: &Env, name: &str) -> bool {
    check(env, name).await.unwrap_or_else(|error| {
        tracing::warn!(deployment = name, %error, "the drift check failed");
        !error.may_pass()
    })
}

async fn check(env: &Env, name: &str) -> CoreResult<bool> {
    let deployment = Deployment::load(env, name).await?;
    if deployment.holder.is_some() {
        return Ok(false);
    }
    let inventory = deployment.read_inventory(env).await?;
    let Some(spec) = inventory.spec.as_ref().filter(|spec| spec.options.on_drift != OnDrift::Ignore) else {
        return Ok(true);
    };
    let (report, is_repairable) = query::drift_report(env, name, &deployment, &inventory).await?;
    // What a run that began meanwhile has changed is not drift.
    if Deployment::load(env, name).await?.expect != deployment.expect {
        return Ok(false);
    }
    let mut history = History::load(env, name).await?;
    // The seed changes with each run that does something, so drift that returns after a repair is published again.
    let found = if report.steps.is_empty() { String::new() } else { digest(&(&report.steps, &deployment.seed), 16) };
    let may_repair = !found.is_empty() && is_repairable && spec.options.on_drift == OnDrift::Repair;
    if found == history.published && (!may_repair || history.is_halted_for(spec)) {
        return Ok(true);
    }
    if !report.steps.is_empty() {
        let repair = if may_repair { repair(env, spec, &report, &mut history).await } else { None };
        if let Err(error) = publish(env, name, report, repair, history.is_halted_for(spec)).await {
            // The repair counts toward the limit all the same.
            history.save(env).await?;
            return Err(error);
        }
    }
    history.published = found;
    Ok(history.save(env).await?)
}

/// Starts a repair and returns its run's id. After too many repairs, it starts none until the spec changes or the
/// oldest of them is a day old.
async fn repair(env: &Env, spec: &Spec, report: &PlanView, history: &mut History) -> Option<String> {
    let (now, spec_digest) = (env.now(), digest(spec, 16));
    history.repairs.retain(|at| history.spec == spec_digest && now < at.plus(REPAIR_WINDOW));
    history.spec = spec_digest;
    history.halted = history.repairs.len() >= MAX_REPAIRS;
    if history.halted {
        tracing::error!(deployment = spec.name, "repairs keep being undone, and have stopped");
        env.host.metric(Metric::RepairsHalted, 1.0);
        return None;
    }
    let mut request = Request::new(&spec.name, Order::Apply(Box::new(spec.clone())), Door::Drift, "onDrift: repair");
    // Two checks that find the same drift start one run.
    request.idempotency_key =
        Some(format!("drift-{}-{}", report.digest, history.repairs.last().copied().unwrap_or_default()));
    match desk::accept(env, request, Default::default()).await {
        Ok(run) => {
            history.repairs.push(now);
            Some(run.id)
        }
        Err(rejection) => {
            tracing::warn!(deployment = spec.name, %rejection, "no repair");
            None
        }
    }
}

async fn publish(env: &Env, name: &str, mut report: PlanView, repair: Option<String>, halted: bool) -> CoreResult<()> {
    if to_json(&report).len() > MAX_EVENT_BYTES {
        report.steps.truncate(300);
        for step in &mut report.steps {
            step.before = Value::Null;
            step.after = Value::Null;
        }
    }
    let mut detail = json!(report);
    detail["deployment"] = json!(name);
    detail["repairRun"] = json!(repair);
    detail["repairHalted"] = json!(halted);
    env.events().publish("Drift Detected", &detail).await?;
    env.host.metric(Metric::DriftDetected, 1.0);
    Ok(())
}

impl History {
    async fn load(env: &Env, name: &str) -> CoreResult<Stored<Self>> {
        store::get_or_default(env, store::key(store::deployment_partition(name), "drift")).await
    }

    fn is_halted_for(&self, spec: &Spec) -> bool {
        self.halted && self.spec == digest(spec, 16)
    }
}

impl Subject {
    fn target(&self) -> Target {
        let principal = |kind, name: &String| Target::principal(&Principal { kind, name: name.clone() });
        match self {
            Self::Role(name) => Target::role(name),
            Self::User(name) => principal(PrincipalKind::User, name),
            Self::Group(name) => principal(PrincipalKind::Group, name),
            Self::Policy(name) => Target::policy(name),
            Self::Profile(name) => Target::profile(name),
            Self::Instance(id) => Target::instance(id),
            Self::Function(name) => Target::function(name),
            Self::Bucket(name) => Target::bucket(name),
        }
    }
}
