//! Connects each port of the core to its adapter. A function's role must allow the calls that it then makes.

use std::sync::Arc;

use settle_aws::{
    AlarmsAdapter, Connection, Ec2Adapter, EventsAdapter, IamAdapter, LambdaAdapter, LogsAdapter, RepliesAdapter,
    S3Adapter, WorkflowAdapter,
};
use settle_core::Env;

use crate::settings::Settings;

pub type Service = fn(&mut Env, &Connection, &Settings);

/// What the planner reads.
pub fn readers(env: &mut Env, connection: &Connection, settings: &Settings) {
    for connect in [iam_reader, ec2_reader, lambda_reader, s3_reader] {
        connect(env, connection, settings);
    }
}

pub fn iam_reader(env: &mut Env, connection: &Connection, _: &Settings) {
    env.iam_reader = Some(Arc::new(IamAdapter::new(connection)));
}

pub fn iam(env: &mut Env, connection: &Connection, _: &Settings) {
    let adapter = Arc::new(IamAdapter::new(connection));
    env.iam_reader = Some(adapter.clone());
    env.iam = Some(adapter);
}

pub fn ec2_reader(env: &mut Env, connection: &Connection, _: &Settings) {
    env.ec2_reader = Some(Arc::new(Ec2Adapter::new(connection)));
}

pub fn ec2(env: &mut Env, connection: &Connection, _: &Settings) {
    let adapter = Arc::new(Ec2Adapter::new(connection));
    env.ec2_reader = Some(adapter.clone());
    env.ec2 = Some(adapter);
}

pub fn lambda_reader(env: &mut Env, connection: &Connection, _: &Settings) {
    env.lambda_reader = Some(Arc::new(LambdaAdapter::new(connection)));
}

pub fn lambda(env: &mut Env, connection: &Connection, _: &Settings) {
    let adapter = Arc::new(LambdaAdapter::new(connection));
    env.lambda_reader = Some(adapter.clone());
    env.lambda = Some(adapter);
}

pub fn s3_reader(env: &mut Env, connection: &Connection, settings: &Settings) {
    env.s3_reader = Some(Arc::new(S3Adapter::new(connection, &settings.installation.account.id)));
}

pub fn s3(env: &mut Env, connection: &Connection, settings: &Settings) {
    let adapter = Arc::new(S3Adapter::new(connection, &settings.installation.account.id));
    env.s3_reader = Some(adapter.clone());
    env.s3 = Some(adapter);
}

pub fn workflow(env: &mut Env, connection: &Connection, settings: &Settings) {
    env.workflow = Some(Arc::new(WorkflowAdapter::new(connection, &settings.state_machine)));
}

pub fn events(env: &mut Env, connection: &Connection, settings: &Settings) {
    env.events = Some(Arc::new(EventsAdapter::new(connection, &settings.bus)));
}

pub fn stack_replies(env: &mut Env, _: &Connection, _: &Settings) {
    env.stack_replies = Some(Arc::new(RepliesAdapter));
}

pub fn alarms(env: &mut Env, connection: &Connection, _: &Settings) {
    env.alarms = Some(Arc::new(AlarmsAdapter::new(connection)));
}

pub fn logs(env: &mut Env, connection: &Connection, settings: &Settings) {
    env.logs = Some(Arc::new(LogsAdapter::new(connection, &settings.log_group)));
}
