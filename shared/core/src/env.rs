//! Everything that the core is given from outside.

use std::{
    any::Any,
    collections::VecDeque,
    sync::{Arc, LazyLock, Mutex},
};

use settle_spec::{Account, Guardrails};

use crate::{
    model::{AwsResult, Door, MAX_MEMBER_RUNS, MemberStack, Membership, Scope, Time},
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

/// What an installation has beyond its own account and region.
#[derive(Clone, Debug)]
pub struct Reach {
    /// Besides its own.
    pub regions: Vec<String>,
    /// The name of the role whose policy lists the members and their callers. Without one there are no members.
    pub membership_role: Option<String>,
    /// How many runs the members that are busy share between them.
    pub max_member_runs: usize,
}

impl Default for Reach {
    fn default() -> Self {
        Self { regions: Vec::new(), membership_role: None, max_member_runs: MAX_MEMBER_RUNS }
    }
}

/// Leads a function to another account or region.
#[async_trait::async_trait]
pub trait Connector: Send + Sync {
    /// Replaces the ports to a deployment's resources, and the connector itself. For another account it first assumes
    /// this function's role there, under the name `session`. The table, the workflow and the bus stay as they are.
    async fn connect(&self, env: &mut Env, account: &Account, session: &str) -> AwsResult<()>;
}

/// Who has asked, as far as the door can tell.
#[derive(Clone, Debug)]
pub struct Caller {
    pub door: Door,
    /// An IAM principal's ARN, an event's account, or a stack's ARN.
    pub identity: String,
    /// The account that the request is confined to, if any.
    pub account: Option<String>,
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
    pub reach: Arc<Reach>,
    pub connector: Option<Arc<dyn Connector>>,
    /// `None` for the installation's own work, which may use every member.
    pub caller: Option<Caller>,
    /// That of the deployment at hand. The keys of leases and claims follow it.
    pub(crate) scope: Scope,
    /// Where the ports to a deployment's resources lead.
    pub(crate) connected_to: Scope,
    account: Account,
    /// The stack of the scope's member, once it has been read.
    pub(crate) member_stack: Option<Arc<MemberStack>>,
    pub(crate) membership: Arc<Mutex<MembershipCache>>,
    pub(crate) blobs: Arc<Mutex<BlobCache>>,
}

/// The blobs that were read last, by name. A warm function then reads a run's plan once, however many steps it does.
pub(crate) type BlobCache = VecDeque<(String, Arc<dyn Any + Send + Sync>)>;

/// The installation's members, and when they were read.
pub(crate) type MembershipCache = Option<(Arc<Membership>, Time)>;

macro_rules! services {
    ($($name:ident: $port:ident),*) => {$(
        pub(crate) fn $name(&self) -> &dyn $port {
            self.$name.as_deref().expect(concat!("this function was not given `", stringify!($name), "`"))
        }
    )*};
}

/// The same for the ports to a deployment's resources, none of which may be used for another scope than its own.
macro_rules! services_in_scope {
    ($($name:ident: $port:ident),*) => {$(
        pub(crate) fn $name(&self) -> &dyn $port {
            assert_eq!(self.scope, self.connected_to, "the scope was not entered");
            self.$name.as_deref().expect(concat!("this function was not given `", stringify!($name), "`"))
        }
    )*};
}

impl Env {
    pub fn new(installation: Installation, host: Arc<dyn Host>, table: Arc<dyn Table>) -> Self {
        Self {
            account: installation.account.clone(),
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
            reach: Arc::default(),
            connector: None,
            caller: None,
            scope: Scope::default(),
            connected_to: Scope::default(),
            member_stack: None,
            membership: Arc::default(),
            blobs: Arc::default(),
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.host.now()
    }

    /// The account and region of the scope.
    pub(crate) fn account(&self) -> &Account {
        &self.account
    }

    /// The same function, for one caller's request.
    pub fn for_caller(&self, caller: Caller) -> Self {
        Self { caller: Some(caller), ..self.clone() }
    }

    /// For work on the table alone: the ports still lead where they did. `crate::scopes` leads them to the scope.
    pub(crate) fn keyed_to(&self, scope: &Scope) -> Self {
        Self { scope: scope.clone(), account: scope.account(&self.installation.account), ..self.clone() }
    }

    /// Those of the scope. A member whose stack has not been read allows nothing.
    pub(crate) fn guardrails(&self) -> &Guardrails {
        static NOTHING: LazyLock<Guardrails> = LazyLock::new(Guardrails::default);
        match (&self.scope.member, &self.member_stack) {
            (None, _) => &self.installation.guardrails,
            (Some(_), Some(stack)) => &stack.guardrails,
            (Some(_), None) => &NOTHING,
        }
    }

    /// Every region in which deployments may live, in the scope's account.
    pub(crate) fn regions(&self) -> Vec<&String> {
        let allowed = self.member_stack.as_ref().map_or(&[][..], |stack| &stack.regions);
        let mut regions: Vec<_> = [&self.installation.account.region].into_iter().chain(&self.reach.regions).collect();
        regions.retain(|region| allowed.is_empty() || allowed.contains(region));
        regions.sort();
        regions.dedup();
        regions
    }

    services_in_scope!(iam: Iam, ec2: Ec2, lambda: Lambda, s3: S3);
    services_in_scope!(iam_reader: IamReader, ec2_reader: Ec2Reader, lambda_reader: LambdaReader, s3_reader: S3Reader);
    services_in_scope!(sqs: Sqs, sns: Sns, kms: Kms, ecs: Ecs, auto_scaling: AutoScaling);
    services_in_scope!(sqs_reader: SqsReader, sns_reader: SnsReader, kms_reader: KmsReader, ecs_reader: EcsReader);
    services_in_scope!(auto_scaling_reader: AutoScalingReader, alarms: Alarms);
    services!(workflow: Workflow, events: Events, stack_replies: StackReplies, logs: Logs);
}
