//! The services that a binary can ask for. Its role in the template must allow what it calls.

use std::sync::Arc;

use settle_aws::{
    Connection, Ec2Adapter, EventsAdapter, IamAdapter, LambdaAdapter, RepliesAdapter, S3Adapter, WorkflowAdapter,
};
use settle_core::Env;

use crate::settings::Settings;

pub type Service = fn(&mut Env, &Connection, &Settings);

/// What the planner reads.
pub fn readers(env: &mut Env, connection: &Connection, settings: &Settings) {
    for connect in [iam, ec2, lambda, s3] {
        connect(env, connection, settings);
    }
}

pub fn iam(env: &mut Env, connection: &Connection, _: &Settings) {
    env.iam = Some(Arc::new(IamAdapter::new(connection)));
}

pub fn ec2(env: &mut Env, connection: &Connection, _: &Settings) {
    env.ec2 = Some(Arc::new(Ec2Adapter::new(connection)));
}

pub fn lambda(env: &mut Env, connection: &Connection, _: &Settings) {
    env.lambda = Some(Arc::new(LambdaAdapter::new(connection)));
}

pub fn s3(env: &mut Env, connection: &Connection, settings: &Settings) {
    env.s3 = Some(Arc::new(S3Adapter::new(connection, &settings.installation.account.id)));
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
