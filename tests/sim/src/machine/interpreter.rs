//! Walks the state machine as Step Functions would, and counts what it would count.

use std::sync::atomic::{AtomicU32, Ordering};

use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};
use serde_json::{Map, Value, json};
use settle_core::protocol::Signal;

use super::{
    definition::{Exit, Kind, Machine, Retrier, State},
    expression::{Expression, Scope},
    json_size,
};
use crate::{
    RunKey, Sim,
    aws::{Millis, Span},
    sleep,
};

const MAX_HISTORY_EVENTS: u32 = 25_000;
const MAX_PAYLOAD_BYTES: usize = 256 * 1024;
/// From a Task's start to its function's first line.
const DISPATCH: Span = Span(10, 40);
/// The errors by which a function asks to be called again later. Any other means that it could not do its work.
const WAIT_SIGNALS: [Signal; 3] = [Signal::NotYet, Signal::Busy, Signal::Throttled];

pub struct Interpreter<'a> {
    pub sim: &'a Sim,
    pub run: RunKey,
    pub history: AtomicU32,
}

/// The error's name.
type Flow<T> = Result<T, String>;

impl Interpreter<'_> {
    pub fn run<'a>(
        &'a self,
        machine: &'a Machine,
        mut input: Value,
        outer: &'a Map<String, Value>,
    ) -> BoxFuture<'a, Flow<Value>> {
        let walk = async move {
            let mut variables = std::borrow::Cow::Borrowed(outer);
            let mut name = &machine.start_at;
            loop {
                // Entered and exited.
                self.record(2, 1)?;
                let (exit, result) = self.enter(&machine.states[name], &input, &variables).await?;
                let scope =
                    Scope { variables: &variables, input: &input, result: result.as_ref().unwrap_or(&Value::Null) };
                let assigned = exit.assign.as_ref().map(|it| self.evaluate(it, &scope)).transpose()?;
                let output = exit.output.as_ref().map(|it| self.evaluate(it, &scope)).transpose()?;
                input = output.or(result).unwrap_or(input);
                self.measure(&input)?;
                if let Some(Value::Object(assigned)) = assigned {
                    variables.to_mut().extend(assigned);
                }
                let Some(next) = &exit.next else { return Ok(input) };
                name = next;
            }
        };
        walk.boxed()
    }

    async fn enter<'a>(
        &self,
        state: &'a State,
        input: &Value,
        variables: &Map<String, Value>,
    ) -> Flow<(&'a Exit, Option<Value>)> {
        let scope = Scope { variables, input, result: &Value::Null };
        match &state.kind {
            Kind::Pass => Ok((&state.exit, None)),
            Kind::Fail { error } => Err(error.clone()),
            Kind::Choice { choices } => {
                let chosen = choices.iter().find(|it| it.condition.evaluate(&scope) == Some(Value::Bool(true)));
                Ok((chosen.map_or(&state.exit, |choice| &choice.exit), None))
            }
            Kind::Wait { seconds } => {
                let length = self.evaluate(seconds, &scope)?.as_u64().unwrap_or_default() * 1000;
                self.wait(self.sim.with(|world| world.sabotage_wait(length))).await;
                Ok((&state.exit, None))
            }
            Kind::Map { items, max_concurrency, item_processor } => {
                let Value::Array(items) = self.evaluate(items, &scope)? else { return self.fail("Items is no list") };
                // The map and each iteration start and succeed.
                self.record(2 + 2 * items.len() as u32, 0)?;
                let iteration =
                    |(index, item)| self.run(item_processor, item, variables).map(move |it| Ok((index, it?)));
                let iterations = stream::iter(items.into_iter().enumerate().map(iteration).collect::<Vec<_>>());
                let results: Flow<std::collections::BTreeMap<usize, Value>> =
                    iterations.buffer_unordered(*max_concurrency).try_collect().await;
                Ok((&state.exit, Some(results?.into_values().collect())))
            }
            Kind::Task { arguments, retry, catch } => {
                match self.attempt(&self.evaluate(arguments, &scope)?, retry).await? {
                    Ok(payload) => Ok((&state.exit, Some(Map::from_iter([("Payload".into(), payload)]).into()))),
                    Err(error) => match catch.iter().find(|catcher| catcher.error_equals.matches(&error)) {
                        Some(catcher) => Ok((&catcher.exit, Some(json!({"Error": error, "Cause": ""})))),
                        None => Err(error),
                    },
                }
            }
        }
    }

    /// The outer error cannot be caught.
    async fn attempt(&self, arguments: &Value, retriers: &[Retrier]) -> Flow<Flow<Value>> {
        let mut retries = vec![0; retriers.len()];
        self.measure(arguments)?;
        loop {
            // Scheduled, started, and succeeded or failed.
            self.record(3, 0)?;
            sleep(self.draw(DISPATCH)).await;
            let function = arguments["FunctionName"].as_str().unwrap_or_default();
            let error = match self.sim.call_function(function, &arguments["Payload"]).await {
                Ok(payload) => return Ok(Ok(payload)),
                Err(error) => error,
            };
            let index = retriers.iter().position(|retrier| retrier.error_equals.matches(error));
            let Some((index, (least, most))) = index.and_then(|at| Some((at, retriers[at].delay(retries[at])?))) else {
                return Ok(Err(error.into()));
            };
            retries[index] += 1;
            self.record(0, 1)?;
            let pause = self.draw(Span(least, most));
            if WAIT_SIGNALS.iter().any(|signal| signal.name() == error) {
                self.wait(pause).await;
            } else {
                sleep(pause).await;
            }
        }
    }

    /// A pause that the product asked for, which a deadline or a cancel must cut short.
    async fn wait(&self, length: Millis) {
        let began_at = self.sim.now();
        sleep(length).await;
        self.sim.notice_wait(&self.run, began_at);
    }

    fn evaluate(&self, expression: &Expression, scope: &Scope<'_>) -> Flow<Value> {
        expression.evaluate(scope).map_or_else(|| self.fail(&format!("{expression:?} found nothing")), Ok)
    }

    fn record(&self, events: u32, transitions: u64) -> Flow<()> {
        let history = self.history.fetch_add(events, Ordering::Relaxed) + events;
        self.sim.with(|world| {
            world.usage.transitions += transitions;
            world.usage.longest_history = world.usage.longest_history.max(history);
        });
        if history > MAX_HISTORY_EVENTS { self.fail("the history is full") } else { Ok(()) }
    }

    fn measure(&self, payload: &Value) -> Flow<()> {
        let size = json_size(payload);
        self.sim.with(|world| world.usage.largest_payload = world.usage.largest_payload.max(size));
        if size > MAX_PAYLOAD_BYTES { self.fail(&format!("a payload has {size} bytes")) } else { Ok(()) }
    }

    fn draw(&self, span: Span) -> u64 {
        span.draw(&mut self.sim.world().aws.rng)
    }

    fn fail<T>(&self, why: &str) -> Flow<T> {
        self.sim.world().broken(format!("limit: {why}"));
        Err("States.Runtime".into())
    }
}
