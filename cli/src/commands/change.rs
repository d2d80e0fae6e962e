//! The commands that start or stop a run.

use settle_client::Method;
use settle_core::{
    Kind,
    api::{Action, PlanView, RunView, Status},
};
use settle_spec::Address;

use super::{access::refuse_findings, history::spec_of, reading::read_to_the_end};
use crate::{
    args::{Approval, BakeArgs, SpecArgs, Strictness, Submission, Target},
    check::check,
    client::{Call, CallWithArgs, Client, Reply},
    failure::{Exit, Failure, Outcome},
    follow::{Follower, OnInterrupt},
    output::Output,
    render::{self, Tone},
};

/// Only a queued run, and the runs that it superseded, are newer than the run under way.
const RUNS_SEARCHED: usize = 100;

pub async fn apply(
    args: &SpecArgs,
    strictness: Strictness,
    bake: BakeArgs,
    approval: &Approval,
    target: &Target,
    output: &Output,
) -> Outcome {
    let checked = check(args, None)?;
    require_yes_or_terminal("apply", approval, output)?;
    let client = Client::connect(target).await?;
    let name = &client.name_of(&checked).await?;
    let change = Change { client, name, output };
    let preview = Call::plan(name).with_spec(&checked).with_bake(bake);
    // Only the installation knows its boundary, so the findings are those of a plan.
    if strictness.strict {
        let plan = read_to_the_end::<PlanView>(&change.client, &preview, output).await;
        let plan = plan.map_err(|error| Failure::from(error).with_source(&checked.source))?;
        refuse_findings(strictness, &plan.view.warnings, &checked.source)?;
    }
    let request = Call::new(Method::PUT, &["deployments", name]).with_spec(&checked).with_bake(bake);
    let outcome = change.approve_and_submit(Action::Apply, &preview, request, approval).await;
    outcome.map_err(|failure| failure.with_source(&checked.source))
}

pub async fn rollback(
    name: &str,
    to: Option<&str>,
    bake: BakeArgs,
    approval: &Approval,
    target: &Target,
    output: &Output,
) -> Outcome {
    let change = Change { client: Client::connect(target).await?, name, output };
    let preview = Call::plan(name).with_query("action", Some("rollback")).with_query("to", to).with_bake(bake);
    let run = spec_of(&change.client, name, to.or(Some("previous"))).await?.run.unwrap_or_default();
    output.message(|sheet| sheet.line(0, [Tone::Plain.of(format!("Going back to the spec of run {run}."))]));
    // The caller has no file of this spec, so its plan is shown even where nobody is asked.
    if approval.submission.yes || !output.can_ask() {
        change.show_plan(&preview).await?;
    }
    require_yes_or_terminal("rollback", approval, output)?;
    let request = Call::post(&["deployments", name, "rollback"]).with_query("to", to).with_bake(bake);
    change.approve_and_submit(Action::Apply, &preview, request, approval).await
}

pub async fn repair(name: &str, approval: &Approval, target: &Target, output: &Output) -> Outcome {
    let change = Change { client: Client::connect(target).await?, name, output };
    let preview = Call::plan(name).with_query("action", Some("repair"));
    change.approve_and_submit(Action::Apply, &preview, Call::post(&["deployments", name, "repair"]), approval).await
}

pub async fn destroy(name: &str, approval: &Approval, target: &Target, output: &Output) -> Outcome {
    require_yes_or_terminal("destroy", approval, output)?;
    let change = Change { client: Client::connect(target).await?, name, output };
    let preview = Call::plan(name).with_query("action", Some("destroy"));
    let request = Call::new(Method::DELETE, &["deployments", name]);
    change.approve_and_submit(Action::Destroy, &preview, request, approval).await
}

pub async fn retire(name: &str, approval: &Approval, target: &Target, output: &Output) -> Outcome {
    let change = Change { client: Client::connect(target).await?, name, output };
    let preview = Call::plan(name).with_query("action", Some("retire"));
    change.approve_and_submit(Action::Retire, &preview, Call::post(&["deployments", name, "retire"]), approval).await
}

pub async fn release(
    name: &str,
    resources: &[Address],
    force: bool,
    submission: &Submission,
    target: &Target,
    output: &Output,
) -> Outcome {
    let change = Change { client: Client::connect(target).await?, name, output };
    let resources: Vec<_> = resources.iter().map(Address::to_string).collect();
    if !submission.yes && output.can_ask() {
        output.confirm(&match resources.as_slice() {
            [] => format!("Forget {name}, and leave its resources in place unmanaged?"),
            some => format!("Forget {} of {name}, and leave that in place unmanaged?", some.join(", ")),
        })?;
    }
    let mut request = Call::post(&["deployments", name, "release"]).with_query("force", force.then_some("true"));
    for resource in &resources {
        request = request.with_query("resource", Some(resource));
    }
    change.submit(request, submission).await
}

pub async fn cancel(name: &str, id: Option<String>, no_wait: bool, target: &Target, output: &Output) -> Outcome {
    let change = Change { client: Client::connect(target).await?, name, output };
    let id = match id {
        Some(id) => id,
        None => change.run_under_way().await?,
    };
    let mut run = change.client.send(&Call::cancel(name, &id)).await?;
    if !no_wait {
        run = Follower::new(&change.client, OnInterrupt::Detach)?.follow(run).await?;
    }
    change.report(&run)?;
    Ok(match run.view.status {
        Status::Queued | Status::Running | Status::RollingBack => Exit::Success,
        Status::Cancelled | Status::Failed | Status::Superseded => Exit::Success,
        Status::Stuck => Exit::Stuck,
        // The run committed before the cancel arrived.
        Status::Succeeded => Exit::Refused,
    })
}

pub fn require_yes_or_terminal(command: &str, approval: &Approval, output: &Output) -> Result<(), Failure> {
    if approval.submission.yes || output.can_ask() {
        return Ok(());
    }
    let fault = Kind::Invalid.fault(format!("{command} asks first, and there is no terminal to ask on"));
    Err(Failure::refused(
        fault.hint("pass --yes; for a single deployment, add --expect DIGEST to allow only a plan that you have seen"),
    ))
}

/// What the commands that change one deployment have in common.
struct Change<'a> {
    client: Client,
    name: &'a str,
    output: &'a Output,
}

impl Change<'_> {
    async fn approve_and_submit(&self, action: Action, preview: &Call, request: Call, approval: &Approval) -> Outcome {
        let digest = if !approval.submission.yes && self.output.can_ask() {
            Some(self.approved_digest(action, preview, approval.expect.as_deref()).await?)
        } else {
            approval.expect.clone()
        };
        self.submit(request.with_query("expect", digest.as_deref()), &approval.submission).await
    }

    async fn show_plan(&self, preview: &Call) -> Result<PlanView, Failure> {
        let plan = read_to_the_end::<PlanView>(&self.client, preview, self.output).await?.view;
        self.output.message(|sheet| render::plan(sheet, self.name, &plan));
        Ok(plan)
    }

    async fn approved_digest(&self, action: Action, preview: &Call, expect: Option<&str>) -> Result<String, Failure> {
        let plan = self.show_plan(preview).await?;
        // This may repeat a request that has succeeded. The installation then accepts the earlier plan's digest.
        if let Some(expected) = expect.filter(|expected| *expected != plan.digest && !plan.steps.is_empty()) {
            let fault = Kind::Conflict.fault(format!("the plan's digest is {}, not {expected}", plan.digest));
            return Err(Failure::refused(
                fault.hint("the spec or the account has changed, or a run has ended since; review the plan again"),
            ));
        }
        // An empty plan needs no consent. It is still submitted, to record a spec that may be written differently.
        if action == Action::Destroy {
            self.output.confirm(&format!("Destroy {}?", self.name))?;
        } else if !plan.steps.is_empty() {
            self.output.confirm(&format!("Apply this plan to {}?", self.name))?;
        }
        Ok(expect.map_or(plan.digest, str::to_owned))
    }

    async fn submit(&self, request: Call, submission: &Submission) -> Outcome {
        let key = submission.idempotency_key.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let mut follower = Follower::new(&self.client, OnInterrupt::Cancel)?;
        let mut run = follower.submit(self.name, &request.with_idempotency_key(key)).await?;
        if !submission.no_wait || follower.was_interrupted() {
            run = follower.follow(run).await?;
        }
        self.report(&run)?;
        Ok(Exit::of_run(&run.view))
    }

    fn report(&self, run: &Reply<RunView>) -> Result<(), Failure> {
        self.output.message(|sheet| render::errors_and_rollback(sheet, &run.view));
        self.output.result(&run.json, |sheet| {
            render::outcome(sheet, &run.view);
            if !run.view.status.is_final() {
                sheet.line(0, [Tone::Plain.of("To follow it:")]);
                sheet.command(&self.client.follow_command(self.name, Some(&run.view.id)));
            }
        })
    }

    /// The oldest run that is not over; any other waits behind it.
    async fn run_under_way(&self) -> Result<String, Failure> {
        let runs = self.client.list::<RunView>(&["deployments", self.name, "runs"], RUNS_SEARCHED).await?;
        let mut open = runs.view.into_iter().rev().filter(|run| !run.status.is_final());
        let none = || Failure::refused(Kind::Conflict.fault(format!("{} has no run under way", self.name)));
        let oldest = open.next().ok_or_else(none)?;
        for queued in open {
            let note = format!("Run {0} is queued and starts next; `--run {0}` cancels that one.", queued.id);
            self.output.message(|sheet| sheet.line(0, [Tone::Caution.of(note)]));
        }
        Ok(oldest.id)
    }
}
