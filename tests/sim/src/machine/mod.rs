//! Step Functions: executions, the functions that their Tasks invoke, and the reaper's two triggers.

mod definition;
mod expression;
mod interpreter;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use settle_core::{
    Env, engine,
    ports::{AwsError, AwsResult, ExecutionState},
    protocol::{Advance, Execution, Job, Next, Operation, TaskError},
    reaper,
};
use tokio::sync::Notify;

use self::{definition::MACHINE, interpreter::Interpreter};
use crate::{Actor, Sim, sleep};

#[derive(Default)]
pub struct Executions {
    running: BTreeMap<String, Arc<Notify>>,
    closed: BTreeMap<String, &'static str>,
    /// Seconds, in place of the state machine's own timeout.
    pub timeout: Option<u64>,
}

impl Executions {
    pub fn running(&self) -> Vec<String> {
        self.running.keys().cloned().collect()
    }

    pub fn started(&self) -> usize {
        self.running.len() + self.closed.len()
    }

    /// StopExecution. Functions that it has invoked run on.
    pub fn abort(&self, name: &str) {
        if let Some(abort) = self.running.get(name) {
            abort.notify_one();
        }
    }

    pub(crate) fn state(&self, execution: &Execution) -> ExecutionState {
        let name = execution.name();
        match self.closed.get(&name) {
            Some(status) => ExecutionState::Closed((*status).into()),
            None if self.running.contains_key(&name) => ExecutionState::Running,
            None => ExecutionState::Missing,
        }
    }
}

impl Sim {
    pub(crate) fn start_execution(&self, execution: Execution) -> AwsResult<()> {
        let name = execution.name();
        let mut world = self.world();
        if name.len() > 80 {
            world.broken(format!("limit: the execution name {name} is too long"));
        }
        match world.executions.state(&execution) {
            ExecutionState::Running => Ok(()),
            ExecutionState::Closed(_) => {
                Err(AwsError::new("", 400, "ExecutionAlreadyExists", format!("Execution Already Exists: '{name}'")))
            }
            ExecutionState::Missing => {
                let abort = Arc::new(Notify::new());
                world.executions.running.insert(name, abort.clone());
                self.later(0, |sim| async move { sim.of(&execution.deployment).execute(execution, abort).await });
                Ok(())
            }
        }
    }

    /// The reaper's schedule.
    pub(crate) fn start_reaper(&self) {
        self.later(self.random(1..60_000), |sim| async move {
            loop {
                sim.later(0, |sim| async move {
                    let _ = sim.invoke(Actor::outside_runs("reaper"), async |env| reaper::sweep(&env).await).await;
                });
                sleep(60_000).await;
            }
        });
    }

    async fn execute(self, execution: Execution, abort: Arc<Notify>) {
        let name = execution.name();
        self.notice_start(&execution);
        let run = (execution.deployment.clone(), execution.run.clone());
        // Started, and succeeded or failed.
        let interpreter = Interpreter { sim: &self, run, history: 2.into() };
        let variables = Map::new();
        let timeout = self.world().executions.timeout.or(MACHINE.timeout_seconds).unwrap_or(365 * 86_400);
        let status = tokio::select! {
            biased;
            () = abort.notified() => "ABORTED",
            ended = interpreter.run(&MACHINE, json!(execution), &variables) => ended.map_or("FAILED", |_| "SUCCEEDED"),
            () = tokio::time::sleep(Duration::from_secs(timeout)) => "TIMED_OUT",
        };
        let is_heard = self.with(|world| {
            world.note(format_args!("execution {name} {status}"));
            world.executions.running.remove(&name);
            world.executions.closed.insert(name, status);
            status != "SUCCEEDED" && !world.may_disturb("LostStatusEvent", world.faults.lost_status_events)
        });
        if is_heard {
            sleep(self.random(200..2_000)).await;
            let reap = async |env| reaper::on_execution_closed(&env, &execution).await;
            let _ = self.invoke(Actor::outside_runs("reaper"), reap).await;
        }
    }

    /// One attempt of a Task. The invocation outlives an execution that is stopped.
    async fn call_function(&self, function: &str, payload: &Value) -> Result<Value, &'static str> {
        let Some(request) = Request::read(function, payload) else {
            self.world().broken(format!("{function} cannot take {payload}"));
            return Err("Lambda.Unknown");
        };
        if self.with(|world| world.may_disturb("Duplicate", world.faults.duplicates)) {
            let request = request.clone();
            let delay = if self.random(0..2) == 0 { self.random(0..50) } else { self.random(0..120_000) };
            self.later(delay, |sim| sim.serve(request).map(drop));
        }
        tokio::spawn(self.clone().serve(request)).await.unwrap_or(Err("Lambda.Unknown"))
    }

    async fn serve(self, request: Request) -> Result<Value, &'static str> {
        let actor = request.actor();
        let reply = self.invoke(actor.clone(), |env| request.handle(env)).await;
        let mut world = self.world();
        let steps = if let Request::Work(job) = &request { job.work.steps.as_slice() } else { &[] };
        let (deployment, function, undo) = (&request.execution().deployment, actor.function, actor.undo);
        let heading = format_args!("{deployment} {function} {steps:?}{}", if undo { " undo" } else { "" });
        match reply {
            Ok(Ok(output)) => {
                world.note(format_args!("{heading}: {}", output.get("next").unwrap_or(&output)));
                if let (Some(run), Ok(next)) = (&actor.run, Next::deserialize(&output["next"])) {
                    world.notice_directive(run, next);
                }
                Ok(output)
            }
            Ok(Err(error)) => {
                world.note(format_args!("{heading}: {error}"));
                Err(error.signal.name())
            }
            Err(death) => {
                world.note(format_args!("{heading}: {death}"));
                Err(death)
            }
        }
    }
}

#[derive(Clone)]
enum Request {
    Advance(Advance),
    Plan(Execution),
    Work(Job),
    Finish(Execution),
}

impl Request {
    /// `function` is the file's placeholder, such as `${CreateRoleFunction}`.
    fn read(function: &str, payload: &Value) -> Option<Self> {
        match function.strip_prefix("${")?.strip_suffix("Function}")? {
            "Advance" => Advance::deserialize(payload).ok().map(Self::Advance),
            "Plan" => Execution::deserialize(payload).ok().map(Self::Plan),
            "Finish" => Execution::deserialize(payload).ok().map(Self::Finish),
            name => {
                let is_named = |operation: Operation| operation.name().replace('-', "").eq_ignore_ascii_case(name);
                Job::deserialize(payload).ok().filter(|job| is_named(job.work.operation)).map(Self::Work)
            }
        }
    }

    fn execution(&self) -> &Execution {
        match self {
            Self::Advance(Advance { execution, .. }) | Self::Work(Job { execution, .. }) => execution,
            Self::Plan(execution) | Self::Finish(execution) => execution,
        }
    }

    fn actor(&self) -> Actor {
        let (function, undo) = match self {
            Self::Advance(_) => ("advance", false),
            Self::Plan(_) => ("plan", false),
            Self::Work(job) => (job.work.operation.name(), job.work.undo),
            Self::Finish(_) => ("finish", false),
        };
        let Execution { deployment, run, .. } = self.execution().clone();
        Actor { function, run: Some((deployment, run)), undo }
    }

    async fn handle(&self, env: Env) -> Result<Value, TaskError> {
        fn json(output: impl Serialize) -> Value {
            json!(output)
        }
        match self.clone() {
            Self::Advance(advance) => engine::advance(&env, advance).await.map(json),
            Self::Plan(execution) => engine::plan(&env, execution).await.map(json),
            Self::Work(job) => engine::work(&env, job.work.operation, job).await.map(|()| json!({})),
            Self::Finish(execution) => engine::finish(&env, execution).await.map(json),
        }
    }
}

pub(crate) fn json_size(value: &Value) -> usize {
    serde_json::to_vec(value).map_or(0, |bytes| bytes.len())
}
