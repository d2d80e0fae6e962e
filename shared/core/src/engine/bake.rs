//! Holds a run before its commit, and watches the alarms of `options.bake`.

use settle_spec::{Bake, Seconds, shortened};

use crate::{
    env::Env,
    model::{BAKE, CoreResult, Fault, Kind, LONGEST_FORWARD_WAIT, Run, Time},
    scopes,
};

/// Each look costs three transitions of the state machine, and this keeps an hour of them under a cent.
const LONGEST_INTERVAL: Seconds = 45;
const LOOKS_PER_BAKE: Seconds = 20;
/// How long after its end a bake goes on trying to read the alarms.
const READ_GRACE: Seconds = 120;

pub enum Verdict {
    LookAgainIn(Seconds),
    Passed,
    Failed(Fault),
}

pub async fn look(env: &Env, run: &Run, bake: &Bake, bake_started_at: Time) -> Verdict {
    let run_started_at = run.progress.started_at.unwrap_or(bake_started_at);
    let (now, end) = (env.now(), bake_started_at.plus(bake.time));
    let interval = (bake.time / LOOKS_PER_BAKE).clamp(LONGEST_FORWARD_WAIT, LONGEST_INTERVAL);
    // An alarm's history lags behind its state, so the last look goes over every change again.
    let lately = Time(now.0.saturating_sub(u64::from(2 * interval) * 1000));
    let changed_since = if now < end { lately.max(run_started_at) } else { run_started_at };
    match find_alarm(env, run, &bake.alarms, run_started_at, changed_since).await {
        Ok(Some(fault)) => Verdict::Failed(fault.at(BAKE)),
        Ok(None) if now < end => Verdict::LookAgainIn(now.seconds_until(end).min(interval)),
        Ok(None) => Verdict::Passed,
        Err(error) if error.may_pass() && now < end.plus(READ_GRACE) => {
            tracing::warn!(%error, "the alarms could not be read");
            Verdict::LookAgainIn(now.seconds_until(end).clamp(LONGEST_FORWARD_WAIT, interval))
        }
        Err(error) => {
            let mut fault = Fault::from(error).at(BAKE);
            fault.message = format!("the alarms could not be read, so the bake has not passed: {}", fault.message);
            Verdict::Failed(fault)
        }
    }
}

/// An alarm may have fired and recovered between two looks. That is asked of each whose state has changed.
async fn find_alarm(
    env: &Env,
    run: &Run,
    names: &[String],
    run_started_at: Time,
    changed_since: Time,
) -> CoreResult<Option<Fault>> {
    if names.is_empty() {
        return Ok(None);
    }
    let hint = "Find out why, and apply again. If this change is not the cause, `--skip-bake` goes without the bake.";
    let env = scopes::enter(env, &run.scope, &run.id).await?;
    let alarms = env.alarms().describe(names).await?;
    if let Some(alarm) = alarms.iter().find(|alarm| alarm.is_firing) {
        let message = format!("the alarm {} fired: {}", alarm.name, shortened(&alarm.reason, 500));
        return Ok(Some(Kind::Alarm.fault(message).hint(hint)));
    }
    if let Some(name) = names.iter().find(|name| alarms.iter().all(|alarm| alarm.name != **name)) {
        let fault = Kind::Alarm.fault(format!("the alarm {name} was deleted, so the bake has not passed"));
        return Ok(Some(fault.hint("Create it again, or take it out of options.bake.")));
    }
    for alarm in alarms.iter().filter(|alarm| alarm.state_updated_at >= changed_since.in_whole_seconds()) {
        if env.alarms().has_fired_since(&alarm.name, run_started_at).await? {
            return Ok(Some(
                Kind::Alarm.fault(format!("the alarm {} fired, and has recovered since", alarm.name)).hint(hint),
            ));
        }
    }
    Ok(None)
}
