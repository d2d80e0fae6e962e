//! Applies the targets: the first with changes alone, and then the rest side by side until one fails.

use std::{collections::BTreeMap, rc::Rc};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use serde_json::json;
use settle_client::Method;
use settle_core::api::RunView;

use super::planning::{Job, Planned, fold, items, report_failed_plans};
use crate::{
    args::{Approval, Target},
    client::{Call, CallWithArgs, Reply},
    commands::change::require_yes_or_terminal,
    failure::{Exit, Failure, Outcome},
    follow::{Follower, TargetBoard, catch_interrupts},
    output::Output,
    render::{self, Tone, count},
};

type RunResult = Result<Reply<RunView>, Failure>;

pub async fn apply(job: &Job<'_>, approval: &Approval, target: &Target, output: &Output) -> Outcome {
    let specs = job.check_all()?;
    require_yes_or_terminal("apply", approval, output)?;
    let planned = job.plan_all(specs, target, output).await?;
    output.message(|sheet| render::alike_plans(sheet, &fold(&planned)));
    if let Some(exit) = report_failed_plans(&planned, output) {
        output.result(&items(&planned), |_| {})?;
        return Ok(exit);
    }
    let (is_asked, changing) = (!approval.submission.yes, planned.iter().filter(|it| it.has_changes()).count());
    if is_asked && changing > 0 {
        output.confirm(&format!("Apply these plans to {}?", count(changing, "deployment")))?;
    }
    let runs = run_all(job, &planned, is_asked).await?;
    report(&planned, &runs, output)
}

/// By the index of each target that was started. With `is_approved`, each runs only the plan that was shown.
async fn run_all(job: &Job<'_>, planned: &[Planned], is_approved: bool) -> Result<BTreeMap<usize, RunResult>, Failure> {
    let board = Rc::new(TargetBoard::new(planned.iter().map(|it| it.name.clone()).collect(), job.parallel));
    // Each follower cancels its own run. This only keeps further ones from starting.
    let (mut interrupts, mut is_stopping) = (catch_interrupts()?, false);
    // A target without changes is still submitted, to record a spec that may be written differently.
    let first = planned.iter().position(Planned::has_changes).unwrap_or(0);
    let mut waiting = [first].into_iter().chain((0..planned.len()).filter(|index| *index != first));
    let (mut under_way, mut runs) = (FuturesUnordered::new(), BTreeMap::new());
    loop {
        is_stopping |= interrupts.recv().now_or_never().is_some();
        let width = if is_stopping {
            0
        } else if runs.is_empty() {
            1
        } else {
            job.parallel
        };
        for index in waiting.by_ref().take(width.saturating_sub(under_way.len())) {
            let follower = Follower::on_board(&planned[index].client, board.clone(), index)?;
            under_way.push(run_one(job, &planned[index], follower, is_approved).map(move |run| (index, run)));
        }
        let Some((index, run)) = under_way.next().await else { break };
        if run.is_err() {
            board.show_error(index);
        }
        is_stopping |= exit_of(&run) != Exit::Success;
        runs.insert(index, run);
    }
    board.finish();
    Ok(runs)
}

async fn run_one(job: &Job<'_>, target: &Planned, mut follower: Follower<'_>, is_approved: bool) -> RunResult {
    let digest = target.plan.as_ref().ok().filter(|_| is_approved).map(|plan| plan.view.digest.as_str());
    let request = Call::new(Method::PUT, &["deployments", &target.name]).with_spec(&target.checked).with_bake(job.bake);
    let request = request.with_query("expect", digest).with_idempotency_key(uuid::Uuid::new_v4().to_string());
    let run = follower.submit(&target.name, &request).await?;
    follower.follow(run).await
}

fn exit_of(run: &RunResult) -> Exit {
    run.as_ref().map_or_else(|failure| failure.exit, |run| Exit::of_run(&run.view))
}

fn report(planned: &[Planned], runs: &BTreeMap<usize, RunResult>, output: &Output) -> Outcome {
    let failed: Vec<_> = runs.iter().filter(|(_, run)| exit_of(run) != Exit::Success).collect();
    output.message(|sheet| {
        for &(&index, run) in &failed {
            match run {
                Ok(run) => {
                    sheet.gap();
                    render::outcome(sheet, &run.view);
                    render::errors_and_rollback(sheet, &run.view);
                }
                Err(failure) => render::failure_of(sheet, &planned[index].name, failure),
            }
        }
    });
    let item = |(index, target): (usize, &Planned)| match runs.get(&index) {
        Some(Ok(run)) => run.json.clone(),
        Some(Err(failure)) => target.named(failure.to_json()),
        None => target.to_json(),
    };
    let (succeeded, left) = (runs.len() - failed.len(), planned.len() - runs.len());
    output.result(&json!({"items": planned.iter().enumerate().map(item).collect::<Vec<_>>()}), |sheet| {
        if succeeded == planned.len() {
            return sheet.line(0, [Tone::Good.of(format!("{} applied.", count(succeeded, "deployment")))]);
        }
        let tally = format!("{succeeded} succeeded, {} did not, and {left} did not start.", failed.len());
        sheet.line(0, [Tone::Bad.of(tally), Tone::Plain.of(" The same command finishes what is left.")]);
    })?;
    // Only Ctrl-C leaves targets unstarted when none has failed.
    let otherwise = if left > 0 { Exit::Failed } else { Exit::Success };
    Ok(failed.iter().map(|(_, run)| exit_of(run)).reduce(Exit::worse).unwrap_or(otherwise))
}
