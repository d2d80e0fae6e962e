//! What a row of the table says about a function.

use heck::ToUpperCamelCase;
use settle_core::protocol::Operation;

use crate::permission::Permission;

/// One Lambda function, with a role of its own.
#[derive(Clone, Debug)]
pub struct Function {
    /// It is deployed as `STACK-fn-NAME`.
    pub name: &'static str,
    pub program: Program,
    pub operation: Option<Operation>,
    pub is_invoked_by_state_machine: bool,
    /// Besides the table, which every function has.
    pub services: Vec<Service>,
    /// `None` leaves the template's default.
    pub memory_mb: Option<u32>,
    /// Besides `BasePolicy`, which every function has.
    pub shared_policies: Vec<SharedPolicy>,
    pub permissions: Vec<Permission>,
}

impl Function {
    /// A function that API Gateway, EventBridge or CloudFormation invokes. Its triggers are in the template.
    pub fn triggered(name: &'static str, program: Program) -> Self {
        Self {
            name,
            program,
            operation: None,
            is_invoked_by_state_machine: false,
            services: Vec::new(),
            memory_mb: None,
            shared_policies: Vec::new(),
            permissions: Vec::new(),
        }
    }

    /// A function that the state machine invokes to steer a run.
    pub fn task(name: &'static str, program: Program) -> Self {
        Self { is_invoked_by_state_machine: true, ..Self::triggered(name, program) }
    }

    /// The function that performs the steps of one operation, and is named after it.
    pub fn operation(operation: Operation, program: Program) -> Self {
        Self { operation: Some(operation), ..Self::task(operation.name(), program) }
    }

    pub fn connects(mut self, services: impl IntoIterator<Item = Service>) -> Self {
        self.services.extend(services);
        self
    }

    pub fn memory(self, megabytes: u32) -> Self {
        Self { memory_mb: Some(megabytes), ..self }
    }

    pub fn attaches(mut self, policies: impl IntoIterator<Item = SharedPolicy>) -> Self {
        self.shared_policies.extend(policies);
        self
    }

    pub fn policy(mut self, permissions: impl IntoIterator<Item = Permission>) -> Self {
        self.permissions.extend(permissions);
        self
    }

    /// Whether it has a counterpart: a role in each member account. The two doors that only record a request need none,
    /// nor does `finish`.
    pub fn has_counterpart(&self) -> bool {
        let works_on_deployments = self.program != Program::Door || self.services.contains(&Service::Ec2Reader);
        works_on_deployments && self.services.iter().any(|service| !service.stays_home())
    }

    /// Its counterpart: the same function, with only the rights that concern a deployment's resources.
    pub fn in_member(&self) -> Self {
        let mut counterpart = self.clone();
        counterpart.shared_policies.retain(|policy| !policy.stays_home());
        counterpart
            .permissions
            .retain(|permission| !permission.actions.iter().any(|action| action.starts_with("states:")));
        counterpart
    }

    /// `CreateRoleFunction` for `create-role`.
    pub fn logical_id(&self) -> String {
        format!("{}Function", self.name.to_upper_camel_case())
    }
}

/// An executable that several functions share. All but the first two are the worker for one AWS service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Program {
    /// Accepts requests.
    Door,
    /// Plans, steers and watches runs. It has no client that writes to the resources of a deployment.
    Control,
    Iam,
    Ec2,
    Lambda,
    S3,
    Sqs,
    Sns,
    Kms,
    Ecs,
    AutoScaling,
}

impl Program {
    /// The name of its binary in `functions/Cargo.toml`.
    pub fn binary(self) -> &'static str {
        match self {
            Self::Door => "settle-fn-door",
            Self::Control => "settle-fn-control",
            Self::Iam => "settle-fn-iam",
            Self::Ec2 => "settle-fn-ec2",
            Self::Lambda => "settle-fn-lambda",
            Self::S3 => "settle-fn-s3",
            Self::Sqs => "settle-fn-sqs",
            Self::Sns => "settle-fn-sns",
            Self::Kms => "settle-fn-kms",
            Self::Ecs => "settle-fn-ecs",
            Self::AutoScaling => "settle-fn-autoscaling",
        }
    }
}

/// A port of the core that a function connects. A writer includes its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Service {
    IamReader,
    IamWriter,
    Ec2Reader,
    Ec2Writer,
    LambdaReader,
    LambdaWriter,
    S3Reader,
    S3Writer,
    SqsReader,
    SqsWriter,
    SnsReader,
    SnsWriter,
    KmsReader,
    KmsWriter,
    EcsReader,
    EcsWriter,
    /// Groups, and their launch templates in EC2.
    AutoScalingReader,
    AutoScalingWriter,
    /// Step Functions.
    Workflow,
    /// The installation's event bus.
    Events,
    /// Answers to CloudFormation. They go to a pre-signed URL, and so need no permission.
    StackReplies,
    /// CloudWatch's alarms, to read.
    Alarms,
    /// The log group of the installation's functions, to read.
    Logs,
}

impl Service {
    fn stays_home(self) -> bool {
        matches!(self, Self::Workflow | Self::Events | Self::StackReplies | Self::Logs)
    }
}

/// A managed policy that is written by hand in the template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SharedPolicy {
    Planner,
    /// What may run as a role or launch with a profile: services, tasks, groups and launch templates.
    FindUsers,
    PassToEc2,
    StartRuns,
    Publish,
    ReadAlarms,
    ReadLogs,
    /// The list of members and of their callers.
    ReadMembership,
}

impl SharedPolicy {
    fn stays_home(self) -> bool {
        matches!(self, Self::StartRuns | Self::Publish | Self::ReadLogs | Self::ReadMembership)
    }

    pub fn logical_id(self) -> String {
        format!("{self:?}Policy")
    }
}
