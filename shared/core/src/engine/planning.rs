//! The Plan state: read AWS, plan, take the claims, store the plan.

use std::sync::Arc;

use super::phases::{begin_rollback, enter_phase, mark_committed, owned_run};
use crate::{
    classify::Class,
    env::Env,
    kinds,
    model::{
        Action, Blob, CREDENTIALS_GRACE, CoreResult, DENIAL_GRACE, Deployment, Directive, Error, Execution, Fault,
        Holding, Kind, LONG_GRACE, MAX_NOTES, Next, Observed, Phase, Plan, RECENT, RUN_RETENTION, Run, SHORT_GRACE,
        Signal, Standing, TaskError,
    },
    observe::observe,
    planner, scopes,
    store::{Availability, IndexedUse, RemovalMark, SoleClaim, Stored},
    toolkit::{Goal, Scene},
};

const CONCURRENT_CHECKS: usize = 8;

pub async fn plan(env: &Env, execution: Execution) -> Result<Directive, TaskError> {
    let Some(mut run) = owned_run(env, &execution).await? else { return Ok(Next::Stop.into()) };
    if run.progress.phase != Phase::Plan {
        return Ok(enter_phase(&run));
    }
    let planned = match run.progress.fault.clone() {
        Some(cancelled) => Err(cancelled),
        None => enter_and_plan(env, &mut run).await?,
    };
    let now = env.now();
    run.progress.observed = None;
    let mut next = None;
    match planned {
        Ok(mut plan) => {
            run.progress.warnings = plan.warnings.drain(..).take(MAX_NOTES).collect();
            let expires_at = Some(now.plus(RUN_RETENTION));
            run.progress.plan = Some(Blob::write(env, &run.deployment, &run.id, &plan, expires_at).await?);
            run.progress.phase = Phase::Make;
            run.progress.deadline =
                run.progress.deadline.map(|at| at.plus(plan.drain_before_commit.unwrap_or_default()));
            if plan.steps.is_empty() {
                mark_committed(&mut run, &plan, now);
                next = Some(Next::Finish.into());
            }
        }
        Err(fault) => begin_rollback(&mut run, &Plan::default(), fault, now),
    }
    if !run.save(env).await? {
        return Err(Signal::NotYet.because("the run changed while it was being planned"));
    }
    Ok(next.unwrap_or_else(|| enter_phase(&run)))
}

/// The outer error asks the state machine for another try. The inner one ends the run.
async fn enter_and_plan(env: &Env, run: &mut Stored<Run>) -> Result<Result<Plan, Fault>, TaskError> {
    // A release reads nothing from AWS, so it works in an account that no longer lets us in.
    if run.action == Action::Release {
        return make_plan(&env.keyed_to(&run.scope), run).await;
    }
    let age = env.now().since(run.progress.started_at.unwrap_or_default()).as_secs();
    match scopes::enter_to_plan(env, &run.scope, &run.id).await {
        Ok(entered) => make_plan(&entered, run).await,
        Err(error) if is_worth_retrying(&error, age, false) && !run.is_late(env.now()) => {
            Err(Signal::Throttled.because(error))
        }
        Err(error) if error.may_pass() => Ok(Err(error.into())),
        Err(error) => Ok(Err(refused(error.into()))),
    }
}

async fn make_plan(env: &Env, run: &mut Stored<Run>) -> Result<Result<Plan, Fault>, TaskError> {
    let deployment = Deployment::load(env, &run.deployment).await?;
    let spec = run.read_spec(env).await?;
    // The front desk has checked a spec for the installation's own account.
    if run.scope.member.is_some()
        && let Err(fault) = scopes::check_guardrails(env, &spec)
    {
        return Ok(Err(refused(fault)));
    }
    let (mut inventory, moves) = planner::follow_moves(&spec, deployment.read_inventory(env).await?);
    // A sweep adds its strays to the inventory, so that the planner retires them like anything else.
    for stray in &run.strays {
        let is_held = |holding: &Holding| holding.token == stray.token || holding.target() == stray.target();
        if !deployment.may_have_forgotten(stray) && !inventory.holdings.iter().any(is_held) {
            let stray = Holding { standing: Standing::Retiring, written_at: Some(env.now()), ..stray.clone() };
            Arc::make_mut(&mut inventory).holdings.push(stray);
        }
    }
    let stack_decides = deployment.stack.is_some() && run.stack.as_ref().is_none_or(|call| !call.is_delete());
    let goal = if run.retires_only_due { Goal::RetireDue } else { Goal::new(run.action, stack_decides) };
    let (name, resources) = (run.deployment.clone(), run.resources.clone());
    let scene = Scene {
        to_release: &resources,
        moves: &moves,
        skips_bake: run.skips_bake,
        hold: run.hold.unwrap_or(inventory.hold),
        retires_through: run.retires_through,
        ..Scene::new(env, &name, &deployment, goal, &spec, &inventory)
    };

    // The inventory shows up a stale read of what a run committed, but not of what a rollback restored. So wait.
    let lag = scene.options.settle.min(SHORT_GRACE);
    if deployment.unsettled_since.is_some_and(|since| env.now() < since.plus(lag)) {
        return Err(Signal::NotYet.because("reads may not show the last rollback yet"));
    }
    let mut observed = Arc::unwrap_or_clone(Blob::read_or_default(&run.progress.observed, env).await?);
    let age = env.now().since(run.progress.started_at.unwrap_or_default()).as_secs();
    if let Err(error) = observe(env, &scene, &mut observed).await {
        return retry_failed_read(env, run, &observed, error, age).await.map(Err);
    }
    let (plan, refusal) = planner::plan(&scene, &observed);
    if plan.needs_fresher_reads {
        return Err(plan_again(env, run, "reads may not show yet that an adoption was undone").await?);
    }
    if let Some(refusal) = refusal {
        if refusal.may_appear && age < SHORT_GRACE.into() && !run.is_late(env.now().plus(SHORT_GRACE)) {
            return Err(plan_again(env, run, refusal.fault()).await?);
        }
        return Ok(Err(refused(scopes::in_scope(env, refusal.fault()))));
    }
    // A pipeline may repeat a request that has succeeded. With nothing left to do, there is nothing to approve.
    let is_done_already = !plan.changes_resources() && (!goal.is_apply() || inventory.spec.as_ref() == Some(&spec));
    if let Some(expected) =
        run.approved_digest.as_ref().filter(|expected| **expected != plan.digest && !is_done_already)
    {
        let fault = Kind::Conflict.fault(format!("the plan is now {}, not the approved {expected}", plan.digest));
        return Ok(Err(refused(fault.hint(
            "The spec or the account has changed, or a run has ended since. Plan again, and approve that plan.",
        ))));
    }
    let claims = kinds::sole_claims(&spec);
    let unclaimed: Vec<_> = claims.iter().filter(|target| !observed.claimants.contains_key(target)).collect();
    if !SoleClaim::acquire(env, &unclaimed, run).await? || !take_into_use(env, run, &plan, &observed).await? {
        return Err(plan_again(env, run, "a claim or the run changed while it was being planned").await?);
    }
    Ok(Ok(plan))
}

fn refused(mut fault: Fault) -> Fault {
    fault.refused = true;
    fault
}

/// Puts what the plan uses of other people's in the index. `false` if the run has changed, or if another deployment
/// has begun to remove any of that since it was read.
async fn take_into_use(env: &Env, run: &mut Stored<Run>, plan: &Plan, observed: &Observed) -> CoreResult<bool> {
    let (deployment, uses) = (run.deployment.clone(), plan.uses());
    if !IndexedUse::add(env, &deployment, run, &uses).await? {
        return Ok(false);
    }
    let mut relied_on: Vec<_> = uses.0.keys().map(|target| (target, observed.tags_of(target))).collect();
    relied_on.retain(|(target, tags)| {
        (tags.is_some() || observed.principals.contains_key(target)) && !observed.removers.contains_key(target)
    });
    for part in relied_on.chunks(CONCURRENT_CHECKS) {
        let checks: Vec<_> =
            part.iter().map(|(target, tags)| RemovalMark::availability(env, &deployment, target, *tags)).collect();
        if futures::future::try_join_all(checks).await?.iter().any(|found| *found != Availability::Available) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Asks for another try, which reads everything again.
async fn plan_again(env: &Env, run: &mut Stored<Run>, why: impl ToString) -> CoreResult<TaskError> {
    if run.progress.observed.take().is_some() {
        run.save(env).await?;
    }
    Ok(Signal::NotYet.because(why))
}

/// Saves what was read and asks for another try, so that a large spec gets through IAM's rate limits a part at a time.
/// Returns a fault instead if another try will not help. `age` is the run's, in seconds.
async fn retry_failed_read(
    env: &Env,
    run: &mut Stored<Run>,
    observed: &Observed,
    error: Error,
    age: u64,
) -> Result<Fault, TaskError> {
    if !is_worth_retrying(&error, age, !observed.answered.is_empty()) || run.is_late(env.now()) {
        return Ok(error.into());
    }
    let expires_at = Some(env.now().plus(86_400));
    run.progress.observed = Some(Blob::write(env, &run.deployment, &run.id, observed, expires_at).await?);
    run.save(env).await?;
    Err(Signal::Throttled.because(error))
}

fn is_worth_retrying(error: &Error, age: u64, has_read_anything: bool) -> bool {
    if error.is(Class::ServerFault) {
        age < LONG_GRACE.into() || has_read_anything && age < RECENT.into()
    } else if error.is(Class::Credentials) {
        age < CREDENTIALS_GRACE.into()
    } else if error.is(Class::Denied) {
        // STS may not see the roles of a new member stack yet.
        error.aws().is_some_and(|error| error.is_from_sts()) && age < DENIAL_GRACE.into()
    } else {
        error.may_pass()
    }
}
