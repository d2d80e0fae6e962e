//! The calls that the resources make, and following a run to its end.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use settle_client::{Call, CallError, Cause, Client, has_progressed, pause_before_poll};
use settle_core::api::{DeploymentView, RunView, Status};

use crate::{diagnostics, protocol::Diagnostic};

/// A run goes on without us, so a network that is down for a while does not end the apply.
const PATIENCE_WITH_OUTAGES: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub client: &'a Client,
    /// Set once Terraform has been interrupted.
    pub is_stopping: &'a AtomicBool,
}

impl Api<'_> {
    pub async fn deployment(self, name: &str) -> Result<Option<DeploymentView>, CallError> {
        match self.client.send(&Call::get(&["deployments", name])).await {
            Err(error) if error.is_not_found => Ok(None),
            reply => Ok(Some(reply?.view)),
        }
    }

    /// As it is once no run is under way. A Terraform that was killed leaves its run going.
    pub async fn deployment_at_rest(self, name: &str) -> Result<Option<DeploymentView>, Diagnostic> {
        loop {
            let deployment = self.deployment(name).await?;
            let Some(run) =
                deployment.as_ref().and_then(|it| it.latest_run.as_ref()).filter(|run| !run.status.is_final())
            else {
                return Ok(deployment);
            };
            if self.is_stopping.load(Ordering::Relaxed) {
                return Err(diagnostics::error("Interrupted", [format!("Run {} of {name} goes on.", run.id)]));
            }
            tokio::time::sleep(pause_before_poll(run, Duration::MAX, Duration::MAX)).await;
        }
    }

    /// Starts a run and follows it to its end. An interrupt cancels it, and its rollback is followed too.
    pub async fn run(self, request: Call, warnings: &mut Vec<Diagnostic>) -> Result<RunView, Diagnostic> {
        let request = request.with_idempotency_key(uuid::Uuid::new_v4().to_string());
        let run = self.follow(self.client.send(&request).await?.view).await?;
        // The plan has shown the findings.
        let unseen = run.warnings.iter().filter(|warning| warning.code.is_none());
        warnings.extend(unseen.map(|warning| diagnostics::of_warning(&run.deployment, warning)));
        let outcome = match run.status {
            Status::Succeeded => return Ok(run),
            Status::Failed => "failed, and was rolled back",
            Status::Cancelled => "was cancelled, and rolled back",
            Status::Superseded => "was superseded by a newer request",
            Status::Stuck | Status::Queued | Status::Running | Status::RollingBack => "could not finish",
        };
        let summary = format!("Run {} of {} {outcome}", run.id, run.deployment);
        Err(run
            .error
            .map_or_else(|| diagnostics::error(&summary, [""; 0]), |fault| diagnostics::of_fault(&summary, &fault)))
    }

    async fn follow(self, mut run: RunView) -> Result<RunView, Diagnostic> {
        let (began, mut has_cancelled) = (Instant::now(), false);
        let (mut last_change, mut last_answer) = (began, began);
        while !run.status.is_final() {
            tokio::time::sleep(pause_before_poll(&run, began.elapsed(), last_change.elapsed())).await;
            if self.is_stopping.load(Ordering::Relaxed) && !has_cancelled {
                // A run that has committed refuses the cancel, and finishes.
                let reply = self.client.send::<RunView>(&Call::cancel(&run.deployment, &run.id)).await;
                has_cancelled = reply.err().is_none_or(|error| error.cause == Cause::Refused);
            }
            match self.client.send::<RunView>(&Call::run(&run.deployment, &run.id)).await {
                Ok(newer) => {
                    last_answer = Instant::now();
                    if has_progressed(&run, &newer.view) {
                        last_change = last_answer;
                    }
                    run = newer.view;
                }
                Err(error) if error.is_transient() && last_answer.elapsed() < PATIENCE_WITH_OUTAGES => {}
                Err(error) => {
                    let summary = format!("Lost sight of run {} of {}, which goes on", run.id, run.deployment);
                    return Err(diagnostics::of_fault(&summary, &error.fault));
                }
            }
        }
        Ok(run)
    }
}
