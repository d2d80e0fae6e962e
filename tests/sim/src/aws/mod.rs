//! An AWS account in memory: its rules, its error texts, and the delay with which each service sees the others.
//!
//! AWS publishes no distribution of those delays, so every figure here is an assumption.

mod autoscaling;
mod cloudwatch;
mod documents;
mod ec2;
mod ecs;
mod facts;
mod fields;
mod iam_policies;
mod iam_roles;
mod kms;
mod lambda;
mod messaging;
mod s3;
mod table;
mod timeline;

use std::collections::{BTreeMap, BTreeSet};

pub use autoscaling::{Group, LaunchTemplate, Version};
pub use cloudwatch::Alarm;
pub use ec2::{DEFAULT_GROUP, Ec2, Instance, LaunchRequest, Template, bare_settings};
pub use ecs::{CLUSTER, Ecs, Revision, Service};
pub use facts::Subject;
pub(crate) use fields::{Edit, Facts, Field, Fields, Part};
pub use iam_policies::Policy;
pub use iam_roles::{Profile, Role};
pub use kms::Key;
pub use lambda::{Configuration, Function, Startup};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
use settle_core::{Time, ports::Quotas};
use settle_spec::{Account, Principal};
pub use table::Table;
use timeline::Timelines;

/// Milliseconds of virtual time since the simulation began.
pub type Millis = u64;

pub const ACCOUNT: &str = "123456789012";
/// The wall-clock time at which every simulation begins.
pub const EPOCH: Time = Time(1_800_000_000_000);

pub struct Aws {
    /// Its id, and the one region in which it has anything besides IAM.
    pub account: Account,
    pub now: Millis,
    pub rng: ChaCha8Rng,
    pub delays: Delays,
    pub quotas: Quotas,
    pub roles: Timelines<String, Role>,
    pub policies: Timelines<String, Policy>,
    pub profiles: Timelines<String, Profile>,
    pub attached: Timelines<Principal, BTreeSet<String>>,
    pub users_and_groups: BTreeSet<Principal>,
    /// The ARN behind every unique id that a role has ever had.
    pub role_ids: BTreeMap<String, String>,
    pub ec2: Ec2,
    pub functions: BTreeMap<String, Function>,
    /// Makes Lambda report a timeout of zero, so that `drain: auto` waits for nothing.
    pub hides_timeouts: bool,
    /// Starts each function's fingerprint. An upgrade of `settle` may change how those are made.
    pub fingerprint_form: &'static str,
    /// The ARNs of the OIDC and SAML providers.
    pub identity_providers: BTreeSet<String>,
    /// For this long after a role is created, a policy that names it is read back with its unique id.
    pub shows_ids_for: Millis,
    /// Each bucket's policy, if it has one.
    pub buckets: Timelines<String, Option<Value>>,
    pub queues: Timelines<String, Option<Value>>,
    pub topics: Timelines<String, Option<Value>>,
    pub keys: Timelines<String, Key>,
    pub ecs: Ecs,
    pub groups: Timelines<String, Group>,
    /// By id. Only groups use these.
    pub launch_templates: Timelines<String, LaunchTemplate>,
    pub alarms: BTreeMap<String, Alarm>,
    /// `RoleLastUsed`, by the role's name.
    pub roles_last_used: BTreeMap<String, Millis>,
    serial: u64,
}

/// How far behind each reader is. Every call draws its own delay, so answers go back and forth.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delays {
    /// IAM's own reads, and its checks of one entity while it writes another.
    pub iam: Span,
    /// The other services' reads of their own state.
    pub describe: Span,
    pub iam_to_ec2: Span,
    pub iam_to_lambda: Span,
    /// Principals in trust policies and bucket policies.
    pub iam_to_policies: Span,
    pub boot: Span,
    pub association: Span,
    pub function_update: Span,
    pub iam_to_ecs: Span,
    /// SQS's reads of a queue's policy, and KMS's lists of grants.
    pub slow_reads: Span,
    pub task_start: Span,
    pub task_stop: Span,
}

impl Delays {
    /// How stale a read of any service's own state can be.
    pub fn longest_read(&self) -> Millis {
        self.iam.1.max(self.describe.1).max(self.slow_reads.1)
    }
}

/// The least and the most, in milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span(pub Millis, pub Millis);

impl Span {
    pub fn exactly(seconds: u64) -> Self {
        Self(seconds * 1000, seconds * 1000)
    }

    pub fn draw(self, rng: &mut ChaCha8Rng) -> Millis {
        if self.0 >= self.1 { self.0 } else { rng.random_range(self.0..=self.1) }
    }
}

impl Aws {
    pub fn new(account: Account, rng: ChaCha8Rng) -> Self {
        Self {
            ecs: Ecs::in_account(&account),
            account,
            now: 0,
            rng,
            delays: Delays::default(),
            quotas: Quotas::default(),
            roles: Timelines::default(),
            policies: Timelines::default(),
            profiles: Timelines::default(),
            attached: Timelines::default(),
            users_and_groups: BTreeSet::new(),
            role_ids: BTreeMap::new(),
            ec2: Ec2::default(),
            functions: BTreeMap::new(),
            hides_timeouts: false,
            fingerprint_form: "",
            identity_providers: BTreeSet::new(),
            shows_ids_for: 0,
            buckets: Timelines::default(),
            queues: Timelines::default(),
            topics: Timelines::default(),
            keys: Timelines::default(),

            groups: Timelines::default(),
            launch_templates: Timelines::default(),
            alarms: BTreeMap::new(),
            roles_last_used: BTreeMap::new(),
            serial: 0,
        }
    }

    pub fn iam_arn(&self, kind: &str, path: &str, name: &str) -> String {
        format!("arn:aws:iam::{}:{kind}{path}{name}", self.account.id)
    }

    /// The same ARN in this account, for one of the constants in [`crate::account`].
    pub fn own(&self, arn: &str) -> String {
        arn.replace(ACCOUNT, &self.account.id)
    }

    /// The moment that a reader with this delay is looking at. What was there at the start is never too new.
    fn seen(&mut self, delay: Span) -> Millis {
        self.now.saturating_sub(delay.draw(&mut self.rng))
    }

    fn seen_by_iam(&mut self) -> Millis {
        self.seen(self.delays.iam)
    }

    /// The earliest moment that a reader of a service's own state may be looking at. All see a change dated then.
    fn oldest_view(&self) -> Millis {
        self.now.saturating_sub(self.delays.describe.1)
    }

    /// Runs `look` with no delays at all.
    pub fn truly<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let delays = std::mem::take(&mut self.delays);
        let result = look(self);
        self.delays = delays;
        result
    }

    fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn created_at(&self) -> Time {
        const A_DAY: u64 = 86_400_000;
        Time(if self.now == 0 { EPOCH.0 - A_DAY } else { EPOCH.0 + self.now })
    }
}

/// In the installation's own account.
pub fn iam_arn(kind: &str, path: &str, name: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:{kind}{path}{name}")
}

/// IAM finds a name in any letter case.
pub fn folded(name_or_arn: &str) -> String {
    settle_spec::name_in_arn(name_or_arn).to_ascii_lowercase()
}

/// The caller fills in the action.
fn refuse<T>(status: u16, code: &str, message: impl Into<String>) -> settle_core::ports::AwsResult<T> {
    Err(settle_core::ports::AwsError::new("", status, code, message))
}
