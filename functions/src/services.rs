//! Connects each port of the core to its adapter. A function's role must allow the calls that it then makes.

use std::sync::Arc;

use settle_aws::{
    AlarmsAdapter, AutoScalingAdapter, Connection, Ec2Adapter, EcsAdapter, EventsAdapter, IamAdapter, KmsAdapter,
    LambdaAdapter, LogsAdapter, RepliesAdapter, S3Adapter, SnsAdapter, SqsAdapter, WorkflowAdapter,
};
use settle_core::Env;

use crate::settings::Settings;

pub type Service = fn(&mut Env, &Connection, &Settings);

/// What the planner reads.
pub fn readers(env: &mut Env, connection: &Connection, settings: &Settings) {
    for connect in [
        iam_reader,
        ec2_reader,
        lambda_reader,
        s3_reader,
        sqs_reader,
        sns_reader,
        kms_reader,
        ecs_reader,
        auto_scaling_reader,
    ] {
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
    env.s3_reader = Some(Arc::new(S3Adapter::new(connection, &settings.resource_owner)));
}

pub fn s3(env: &mut Env, connection: &Connection, settings: &Settings) {
    let adapter = Arc::new(S3Adapter::new(connection, &settings.resource_owner));
    env.s3_reader = Some(adapter.clone());
    env.s3 = Some(adapter);
}

pub fn sqs_reader(env: &mut Env, connection: &Connection, _: &Settings) {
    env.sqs_reader = Some(Arc::new(SqsAdapter::new(connection)));
}

pub fn sqs(env: &mut Env, connection: &Connection, _: &Settings) {
    let adapter = Arc::new(SqsAdapter::new(connection));
    env.sqs_reader = Some(adapter.clone());
    env.sqs = Some(adapter);
}

pub fn sns_reader(env: &mut Env, connection: &Connection, _: &Settings) {
    env.sns_reader = Some(Arc::new(SnsAdapter::new(connection)));
}

pub fn sns(env: &mut Env, connection: &Connection, _: &Settings) {
    let adapter = Arc::new(SnsAdapter::new(connection));
    env.sns_reader = Some(adapter.clone());
    env.sns = Some(adapter);
}

pub fn kms_reader(env: &mut Env, connection: &Connection, _: &Settings) {
    env.kms_reader = Some(Arc::new(KmsAdapter::new(connection)));
}

pub fn kms(env: &mut Env, connection: &Connection, _: &Settings) {
    let adapter = Arc::new(KmsAdapter::new(connection));
    env.kms_reader = Some(adapter.clone());
    env.kms = Some(adapter);
}

pub fn ecs_reader(env: &mut Env, connection: &Connection, _: &Settings) {
    env.ecs_reader = Some(Arc::new(EcsAdapter::new(connection)));
}

pub fn ecs(env: &mut Env, connection: &Connection, _: &Settings) {
    let adapter = Arc::new(EcsAdapter::new(connection));
    env.ecs_reader = Some(adapter.clone());
    env.ecs = Some(adapter);
}

pub fn auto_scaling_reader(env: &mut Env, connection: &Connection, _: &Settings) {
    env.auto_scaling_reader = Some(Arc::new(AutoScalingAdapter::new(connection)));
}

pub fn auto_scaling(env: &mut Env, connection: &Connection, _: &Settings) {
    let adapter = Arc::new(AutoScalingAdapter::new(connection));
    env.auto_scaling_reader = Some(adapter.clone());
    env.auto_scaling = Some(adapter);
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
