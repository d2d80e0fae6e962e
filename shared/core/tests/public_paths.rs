//! The public paths of the first release. Programs import them, so they stay wherever the code moves.
//!
//! The check is that this file compiles.

#[expect(unused_imports, reason = "importing them is the check")]
use settle_core::{
    Class, Env, Fault, FaultDetail, Installation, Kind, Time,
    api::{
        Action, Change, DeploymentView, Door, Fleet, Named, Outputs, Page, Phase, PlanView, PlannedStep, Reason,
        Rejection, RunView, Status, StepStatus, StepView, Warning,
    },
    classify,
    desk::{Order, Request, cancel, context, submit},
    drift::{Subject, check_due, on_change, on_schedule},
    engine::{advance, finish, plan, work},
    limits::{
        CLEANUP_BUDGET, CREDENTIALS_GRACE, DRIFT_MERGE, FUNCTION_TIMEOUT, HISTORY_HANDOVER, IDEMPOTENCY_RETENTION,
        INVOCATION_BUDGET, LAUNCHES_PER_WAVE, LEASE, LONG_GRACE, LONGEST_FORWARD_WAIT, MAX_EVENT_BYTES,
        MAX_IDEMPOTENCY_KEY, MAX_NOTES, MAX_PAGE, MAX_REPAIRS, MAX_RESTARTS, MAX_STUMBLES, MAX_SWAPS, RECENT,
        REPAIR_WINDOW, REREADS, RUN_RETENTION, SHORT_GRACE, STEPS_PER_INVOCATION, TOMBSTONE_RECHECKS, WAVE_SIZE,
    },
    ports::{
        AliasView, AssociationState, AssociationView, AwsError, AwsResult, Ec2, Ec2Reader, Events, ExecutionState,
        Expect, FunctionView, Host, Iam, IamReader, InstanceFilter, InstanceState, InstanceView, Item, Key, LATEST,
        Lambda, LambdaReader, Launch, LaunchSettings, Metric, NewEntity, PolicyVersion, PolicyView, PrincipalView,
        ProfileView, Query, Quotas, RoleSettings, RoleView, S3, S3Reader, SecretUrl, StackReplies, Table, Taggable,
        Update, VersionView, Workflow, Write, version_number,
    },
    protocol::{
        Advance, Command, Directive, Execution, Finished, Job, Next, Operation, Outcome, Signal, Tally, TaskError, Work,
    },
    query::{deployment, deployments, drift, info, preview, run, runs},
    reaper::{on_execution_closed, sweep},
    stack::{RequestKind, StackRequest, handle, unrecorded_id},
};

/// The released methods, and the conversions that `?` relies on.
const _: () = {
    let _ = (Class::may_pass, Status::is_final, Env::new, Execution::name, Execution::from_name);
    let _ = (Time::plus, Time::since, Time::epoch_seconds, InstanceState::is_ending, RoleSettings::same_as);
    let _ = (Signal::ALL, Signal::name, Operation::ALL, Operation::name);
    let _ = (Kind::of_problems, Fault::caused_by);
    let _ = || (Kind::Invalid.fault("").hint("").at(""), Request::new("", Order::Destroy, Door::Api, ""));
    let _ = || (AwsError::new("", 400, "", ""), AwsError::unanswered("", ""));
    let _: fn(AwsError) -> Fault = From::from;
    let _: fn(AwsError) -> Rejection = From::from;
    let _: fn(AwsError) -> TaskError = From::from;
    let _: fn(Fault) -> Rejection = From::from;
    let _: fn(Next) -> Directive = From::from;
    let _: fn(Vec<settle_spec::Problem>) -> Fault = From::from;
    let _: fn(Vec<settle_spec::Problem>) -> Rejection = From::from;
};
