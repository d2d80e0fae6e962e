//! One automatic check: it reports what it finds, starts a repair if the spec asks for that, and says if it fails.

use serde_json::{Value, json};
use settle_spec::{OnDrift, Spec};

use super::history::History;
use crate::{
    desk::{self, ApplyOptions, Extras, Order, Request},
    env::Env,
    model::{
        CoreResult, Deployment, Door, DriftCheck, DriftResult, Error, Fault, Kind, MAX_EVENT_BYTES, MAX_REPAIRS,
        PlanView, REPAIR_WINDOW, Reason, Rejection, Time, digest, to_json,
    },
    ports::Metric,
    query::{self, DriftReport},
    store::{Lifetime, Stored},
};

/// A long check gets a turn once a minute at most, and less often when many others are due.
const KEPT_READS: Lifetime = Lifetime { in_all: 3600, when_idle: 3600 };

/// Returns the time up to which changes have been looked at, or `None` if the check should be made again soon.
pub async fn check(env: &Env, name: &str) -> Option<Time> {
    let Rejection { reason, fault } = match report_and_repair(env, name).await {
        Ok(read_from) => return read_from,
        Err(rejection) => rejection,
    };
    tracing::error!(deployment = name, %fault, "the drift check failed");
    env.host.metric(Metric::DriftChecksFailed, 1.0);
    if let Err(error) = record_failure(env, name, fault).await {
        tracing::error!(deployment = name, %error, "the failure of the drift check could not be recorded");
    }
    (reason != Reason::Unavailable).then(|| env.now())
}

async fn report_and_repair(env: &Env, name: &str) -> Result<Option<Time>, Rejection> {
    let deployment = Deployment::load(env, name).await?;
    if deployment.holder.is_some() {
        return Ok(None);
    }
    let inventory = match deployment.read_inventory(env).await {
        Err(Error::InventoryReplaced) => return Ok(None),
        other => other?,
    };
    let Some(spec) = inventory.spec.as_ref().filter(|spec| spec.options.on_drift != OnDrift::Ignore) else {
        return Ok(Some(env.now()));
    };
    let DriftReport { view, is_repairable, read_from } =
        match query::drift_report(env, &deployment, &inventory, KEPT_READS).await {
            Err(Error::ReadsUnfinished { .. }) => return Ok(None),
            other => other?,
        };
    // What a run that began meanwhile has changed is not drift.
    if Deployment::load(env, name).await?.expect != deployment.expect {
        return Ok(None);
    }

    let mut history = History::load(env, name).await?;
    let has_drift = !view.steps.is_empty();
    // The seed changes with each run that does something, so drift that returns after a repair is published again.
    let found = if has_drift { digest(&(&view.steps, &deployment.seed), 16) } else { String::new() };
    let may_repair = has_drift && is_repairable && spec.options.on_drift == OnDrift::Repair;
    let mut started = Ok(None);
    if has_drift && (found != history.published || (may_repair && !history.is_halted_for(spec))) {
        if may_repair {
            started = repair(env, &deployment, spec, &mut history).await;
        }
        // Another run has come between the check and the repair, so what was found may be out of date.
        if started.as_ref().is_err_and(|rejection| rejection.fault.kind == Kind::Conflict) {
            return Ok(None);
        }
        if let Err(error) =
            publish(env, name, view, started.clone().unwrap_or_default(), history.is_halted_for(spec)).await
        {
            // The repair counts toward the limit all the same.
            history.save(env).await?;
            return Err(error.into());
        }
    }
    history.published = found;
    if started.is_ok() {
        let result = if has_drift { DriftResult::Drifted } else { DriftResult::Clean };
        history.last_check = Some(DriftCheck { at: env.now(), result, error: None });
    }
    let is_saved = history.save(env).await?;
    started.map(|_| is_saved.then_some(read_from))
}

/// Starts a repair and returns its run's id. After too many repairs, it starts none until the spec changes or the
/// oldest of them is a day old.
async fn repair(
    env: &Env,
    deployment: &Stored<Deployment>,
    spec: &Spec,
    history: &mut History,
) -> Result<Option<String>, Rejection> {
    let (now, spec_digest) = (env.now(), digest(spec, 16));
    history.repairs.retain(|at| history.spec == spec_digest && now < at.plus(REPAIR_WINDOW));
    history.spec = spec_digest;
    history.halted = history.repairs.len() >= MAX_REPAIRS;
    if history.halted {
        tracing::error!(deployment = spec.name, "repairs keep being undone, and have stopped");
        env.host.metric(Metric::RepairsHalted, 1.0);
        return Ok(None);
    }
    let mut request = Request::new(&spec.name, Order::Apply(Box::new(spec.clone())), Door::Drift, "onDrift: repair");
    // Two checks that follow the same run start one repair, and no later check has this key.
    request.idempotency_key = Some(format!("drift-after-{}", deployment.latest_run.as_deref().unwrap_or_default()));
    let options = ApplyOptions { skip_bake: true, stored: None, hold: None };
    let extras = Extras { if_unchanged: Some(deployment.expect.clone()), options, ..Extras::default() };
    let run = desk::accept(env, request, extras).await?;
    history.repairs.push(now);
    Ok(Some(run.id))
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

/// A failure is published once, however many checks in a row end in it.
async fn record_failure(env: &Env, name: &str, fault: Fault) -> CoreResult<()> {
    let mut history = History::load(env, name).await?;
    let last = history.last_check.as_ref().and_then(|check| check.error.as_ref());
    if last.is_none_or(|last| (last.kind, &last.aws_code) != (fault.kind, &fault.aws_code)) {
        let account = Deployment::load(env, name).await?.scope.account(&env.installation.account);
        let detail = json!({"deployment": name, "account": account.id, "region": account.region, "error": fault});
        env.events().publish("Drift Check Failed", &detail).await?;
    }
    history.last_check = Some(DriftCheck { at: env.now(), result: DriftResult::Failed, error: Some(fault) });
    history.save(env).await?;
    Ok(())
}
