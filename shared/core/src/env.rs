//! Everything that the core is given from outside.

use std::{
    any::Any,
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use settle_spec::{Account, Guardrails};

use crate::{
    model::{Scope, Time},
    ports::{
        Alarms, AutoScaling, AutoScalingReader, Ec2, Ec2Reader, Ecs, EcsReader, Events, Host, Iam, IamReader, Kms,
        KmsReader, Lambda, LambdaReader, Logs, S3, S3Reader, Sns, SnsReader, Sqs, SqsReader, StackReplies, Table,
        Workflow,
    },
};

/// One deployed stack of `settle`.
#[derive(Clone, Debug)]
pub struct Installation {
    /// Unique even when a stack is deleted and made again under its name. Seeds generated names.
    pub id: String,
    /// The stack's name.
    pub name: String,
    pub account: Account,
    pub guardrails: Guardrails,
    /// Refuses new requests and stops drift checks. Accepted runs go on.
    pub paused: bool,
    /// How many deployments may have a run under way; the rest wait in line.
    pub max_concurrent_runs: usize,
}

/// The ports of one function. It is given only the services that it calls.
#[derive(Clone)]
pub struct Env {
    pub installation: Arc<Installation>,
    pub host: Arc<dyn Host>,
    pub table: Arc<dyn Table>,
    pub iam: Option<Arc<dyn Iam>>,
    pub ec2: Option<Arc<dyn Ec2>>,
    pub lambda: Option<Arc<dyn Lambda>>,
    pub s3: Option<Arc<dyn S3>>,
    pub iam_reader: Option<Arc<dyn IamReader>>,
    pub ec2_reader: Option<Arc<dyn Ec2Reader>>,
    pub lambda_reader: Option<Arc<dyn LambdaReader>>,
    pub s3_reader: Option<Arc<dyn S3Reader>>,
    pub workflow: Option<Arc<dyn Workflow>>,
    pub events: Option<Arc<dyn Events>>,
    pub stack_replies: Option<Arc<dyn StackReplies>>,
    pub alarms: Option<Arc<dyn Alarms>>,
    pub logs: Option<Arc<dyn Logs>>,
    pub sqs: Option<Arc<dyn Sqs>>,
    pub sns: Option<Arc<dyn Sns>>,
    pub kms: Option<Arc<dyn Kms>>,
    pub ecs: Option<Arc<dyn Ecs>>,
    pub auto_scaling: Option<Arc<dyn AutoScaling>>,
    pub sqs_reader: Option<Arc<dyn SqsReader>>,
    pub sns_reader: Option<Arc<dyn SnsReader>>,
    pub kms_reader: Option<Arc<dyn KmsReader>>,
    pub ecs_reader: Option<Arc<dyn EcsReader>>,
    pub auto_scaling_reader: Option<Arc<dyn AutoScalingReader>>,
    /// Where the ports to a deployment's resources lead.
    pub(crate) scope: Scope,
    pub(crate) blobs: Arc<Mutex<BlobCache>>,
}

/// The blobs that were read last, by name. A warm function then reads a run's plan once, however many steps it does.
pub(crate) type BlobCache = VecDeque<(String, Arc<dyn Any + Send + Sync>)>;

macro_rules! services {
    ($($name:ident: $port:ident),*) => {$(
        pub(crate) fn $name(&self) -> &dyn $port {
            self.$name.as_deref().expect(concat!("this function was not given `", stringify!($name), "`"))
        }
    )*};
}

impl Env {
    pub fn new(installation: Installation, host: Arc<dyn Host>, table: Arc<dyn Table>) -> Self {
        Self {
            installation: Arc::new(installation),
            host,
            table,
            iam: None,
            ec2: None,
            lambda: None,
            s3: None,
            iam_reader: None,
            ec2_reader: None,
            lambda_reader: None,
            s3_reader: None,
            workflow: None,
            events: None,
            stack_replies: None,
            alarms: None,
            logs: None,
            sqs: None,
            sns: None,
            kms: None,
            ecs: None,
            auto_scaling: None,
            sqs_reader: None,
            sns_reader: None,
            kms_reader: None,
            ecs_reader: None,
            auto_scaling_reader: None,
            scope: Scope::Home,
            blobs: Arc::default(),
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.host.now()
    }

    /// The account and region of the scope.
    pub(crate) fn account(&self) -> &Account {
        match self.scope {
            Scope::Home => &self.installation.account,
        }
    }

    services!(iam: Iam, ec2: Ec2, lambda: Lambda, s3: S3);
    services!(iam_reader: IamReader, ec2_reader: Ec2Reader, lambda_reader: LambdaReader, s3_reader: S3Reader);
    services!(sqs: Sqs, sns: Sns, kms: Kms, ecs: Ecs, auto_scaling: AutoScaling);
    services!(sqs_reader: SqsReader, sns_reader: SnsReader, kms_reader: KmsReader, ecs_reader: EcsReader);
    services!(auto_scaling_reader: AutoScalingReader);
    services!(workflow: Workflow, events: Events, stack_replies: StackReplies, alarms: Alarms, logs: Logs);
}
