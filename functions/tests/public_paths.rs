//! Each path that the crates above the SDK have released. This file stops compiling when one is lost.

use std::{path::Path, process::ExitCode};

#[expect(unused_imports, reason = "the import is the check")]
use settle_aws::{
    Connection, Ec2Adapter, EventsAdapter, IamAdapter, LambdaAdapter, RepliesAdapter, S3Adapter, TableAdapter,
    WorkflowAdapter,
};
use settle_functions::{
    doors::{self, http::Route},
    serve,
    services::{self, Service},
    tasks, watchers,
};
#[expect(unused_imports, reason = "the import is the check")]
use settle_sandbox::{ACCOUNT, DUMMY_KEY, Place, REGION, STACK, SandboxCommand, State, UpArgs, run, shell_word};

const SERVICES: &[Service] = &[
    services::readers,
    services::iam,
    services::iam_reader,
    services::ec2,
    services::ec2_reader,
    services::lambda,
    services::lambda_reader,
    services::s3,
    services::s3_reader,
    services::workflow,
    services::events,
    services::stack_replies,
];

/// The `main` functions that somebody could have written for binaries of their own.
const _: &[fn() -> ExitCode] = &[
    || serve(tasks::advance, SERVICES),
    || serve(tasks::plan, SERVICES),
    || serve(tasks::finish, SERVICES),
    || serve(tasks::work, SERVICES),
    || serve(doors::http::handle, SERVICES),
    || serve(doors::events::handle, SERVICES),
    || serve(doors::cloudformation::handle, SERVICES),
    || serve(watchers::drift::handle, SERVICES),
    || serve(watchers::reaper::handle, SERVICES),
];

const _: &[Route] = doors::http::ROUTES;

#[expect(dead_code, reason = "compiling it is the check")]
fn members(route: &Route, state: State) {
    let _ = (route.method, route.path, route.parameters);
    let _ = (State::of(Path::new("")), state.functions_dir(), state.environment());
    let State { dir: _, emulator: _, proxy: _, via: _, parameters: _, outputs: _ } = state;
}
