//! The loop around every handler.

use std::{collections::BTreeMap, panic::AssertUnwindSafe, process::ExitCode, sync::Arc, time::Instant};

use futures::{FutureExt, future::BoxFuture};
use lambda_runtime::{Diagnostic, LambdaEvent, Runtime, service_fn};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use settle_aws::{Connection, TableAdapter};
use settle_core::{
    Env, Fault, Kind,
    protocol::{Signal, TaskError},
};
use tracing::{Instrument, field::Empty};

use crate::{connector::AwsConnector, host::LambdaHost, logs, services::Service, settings::Settings};

const FUNCTION_NAME: &str = "AWS_LAMBDA_FUNCTION_NAME";

/// All that a handler is given besides its event.
pub struct Function {
    pub(crate) name: String,
    pub(crate) env: Env,
    pub(crate) settings: Settings,
}

/// Takes the event as JSON text, so that one which does not parse still reaches code that can answer it.
pub type Handler = for<'a> fn(&'a Function, &'a str) -> Reply<'a>;
pub type Reply<'a> = BoxFuture<'a, Result<Value, Failure>>;

/// The handler of one function, and the services that it calls besides the table.
pub(crate) struct Wiring {
    pub handler: Handler,
    pub services: Vec<Service>,
}

/// Chooses the wiring for a function's name, such as `create-role`.
type ChooseWiring<'a> = &'a dyn Fn(&str) -> Result<Wiring, String>;

/// Runs `handler` for each event, with the table and `services`, until Lambda ends the process.
pub fn serve(handler: Handler, services: &[Service]) -> ExitCode {
    serve_by_name(&|_| Ok(Wiring { handler, services: services.to_vec() }))
}

pub(crate) fn serve_by_name(choose_wiring: ChooseWiring) -> ExitCode {
    logs::start();
    match run(choose_wiring) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(function = std::env::var(FUNCTION_NAME).ok(), "cannot run: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(choose_wiring: ChooseWiring) -> Result<(), lambda_runtime::Error> {
    let environment = environment();
    let name = own_name(&environment)?;
    let Wiring { handler, services } = choose_wiring(name)?;
    poll(&connect(name, &services, &environment)?, handler)
}

/// Skips variables that are not Unicode, on which `std::env::vars` would panic.
fn environment() -> BTreeMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// `create-role` for `STACK-fn-create-role`.
fn own_name(environment: &BTreeMap<String, String>) -> Result<&str, String> {
    let full = environment.get(FUNCTION_NAME).map_or("", String::as_str);
    let name = full.rsplit_once("-fn-").map(|(_, name)| name);
    name.ok_or_else(|| format!("{FUNCTION_NAME} is {full:?}, and not STACK-fn-NAME as in the template"))
}

fn connect(name: &str, services: &[Service], environment: &BTreeMap<String, String>) -> Result<Function, String> {
    let settings = Settings::read(environment)?;
    let connection = Connection::new(&format!("settle-fn-{name}"), environment)?;
    let host = LambdaHost { installation: settings.installation.name.clone() };
    let table = TableAdapter::new(&connection, &settings.table);
    let mut env = Env::new(settings.installation.clone(), Arc::new(host), Arc::new(table));
    env.reach = Arc::new(settings.reach.clone());
    AwsConnector { function: name.into(), services: services.into(), connection, settings: settings.clone() }
        .attach_to(&mut env);
    Ok(Function { name: name.into(), env, settings })
}

fn poll(function: &Function, handler: Handler) -> Result<(), lambda_runtime::Error> {
    let service = service_fn(|event: LambdaEvent<Box<RawValue>>| async move {
        let span = tracing::info_span!(
            "invocation",
            function = function.name.as_str(),
            requestId = event.context.request_id.as_str(),
            deployment = Empty,
            run = Empty,
        );
        invoke(function, handler, event.payload.get()).instrument(span).await
    });
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    executor.block_on(async { Runtime::new(service).run().await })
}

async fn invoke(function: &Function, handler: Handler, event: &str) -> Result<Value, Diagnostic> {
    let started = Instant::now();
    let outcome = catch_panic(async { handler(function, event).await })
        .await
        .unwrap_or_else(|crash| Err(Failure::unhandled(crash)));
    let milliseconds = started.elapsed().as_millis() as u64;
    match &outcome {
        Ok(_) => tracing::info!(outcome = "ok", milliseconds, "done"),
        Err(Failure { name, message, is_expected: true }) => tracing::info!(outcome = name, milliseconds, "{message}"),
        Err(Failure { name, message, is_expected: false }) => {
            tracing::error!(outcome = name, milliseconds, "{message}")
        }
    }
    outcome.map_err(|failure| Diagnostic { error_type: failure.name.into(), error_message: failure.message })
}

/// Turns a panic into a fault. The panic hook has logged it by then.
pub(crate) async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T, Fault> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|_| {
        Kind::Internal
            .fault("settle crashed on this request")
            .hint("this is a bug; the installation's log has the details")
    })
}

/// Reads an event. An error names the field that is wrong.
pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| error.to_string())
}

/// An invocation's error.
#[derive(Debug)]
pub struct Failure {
    /// Lambda's `errorType`, which Retry and Catch match.
    pub(crate) name: &'static str,
    pub(crate) message: String,
    /// Part of a healthy run, and so not logged as an error.
    is_expected: bool,
}

impl Failure {
    pub(crate) fn unhandled(why: impl ToString) -> Self {
        Self { name: "Settle.Unhandled", message: why.to_string(), is_expected: false }
    }

    pub(crate) fn unreadable(why: String) -> Self {
        Self::unhandled(format!("cannot read the event: {why}"))
    }
}

impl From<TaskError> for Failure {
    fn from(TaskError { signal, message }: TaskError) -> Self {
        let is_expected = matches!(signal, Signal::NotYet | Signal::Busy | Signal::Throttled | Signal::Fenced);
        Self { name: signal.name(), message, is_expected }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_finds_its_name_whatever_the_stack_is_called() {
        let environment = BTreeMap::from([(FUNCTION_NAME.into(), "my-fn-stack-fn-create-role".into())]);
        assert_eq!(own_name(&environment), Ok("create-role"));
    }

    #[test]
    fn only_waits_and_fences_are_routine() {
        let is_routine = |&signal: &Signal| Failure::from(TaskError { signal, message: String::new() }).is_expected;
        let routine: Vec<_> = Signal::ALL.into_iter().filter(is_routine).collect();
        assert_eq!(routine, [Signal::NotYet, Signal::Busy, Signal::Throttled, Signal::Fenced]);
    }
}
