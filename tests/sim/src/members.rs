//! Member accounts. Each has an AWS and an audit of its own, so the checks judge it as they judge a single account.

use std::{collections::BTreeMap, mem::swap};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use settle_core::{MEMBER_STACK_VERSION, SETTINGS_POLICY, member_role_name};
use settle_spec::{Account, PolicyDocument};

use crate::{
    Sim, World,
    account::{self, BOUNDARY, PATH},
    aws::{ACCOUNT, Aws, Millis},
    promises::Audit,
};

pub(crate) const HOME: usize = 0;
const MEMBERSHIP_ROLE: &str = "sim-membership";
const OPEN_LISTS: [&str; 12] = [
    "AttachableTargets",
    "AttachablePolicies",
    "PassableRoles",
    "ManagedFunctions",
    "ManagedInstances",
    "ManagedBuckets",
    "Adoptable",
    "ManagedQueues",
    "ManagedTopics",
    "ManagedKeys",
    "ManagedServices",
    "ManagedGroups",
];

#[derive(Default)]
pub struct AccountState {
    pub trouble: Option<Trouble>,
    /// How many calls that trouble has met.
    pub troubled_calls: u64,
    /// Until when IAM refuses another write to each entity.
    pub(crate) busy_until: BTreeMap<String, Millis>,
}

/// What is wrong with a whole account.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// Its member stack is gone, so STS refuses.
    ShutOut,
    /// No call to it is answered.
    Unreachable,
    Throttled,
    /// Each call takes seconds.
    Slow,
}

#[derive(Default)]
pub(crate) struct Accounts {
    /// The one whose parts are in the world's fields.
    selected: usize,
    /// By index. The selected one's place is empty.
    others: BTreeMap<usize, (Aws, Audit, AccountState)>,
    members: BTreeMap<String, usize>,
    /// From which account's `Sim` each deployment's last request was made.
    of_deployments: BTreeMap<String, usize>,
}

pub(crate) fn furnished(account: Account, rng: ChaCha8Rng) -> (Aws, Audit) {
    let (mut aws, mut audit) = (Aws::new(account, rng), Audit::default());
    account::furnish(&mut aws);
    audit.theirs.extend(aws.facts().into_iter().filter(|fact| fact.contains(account::SHARED)));
    (aws, audit)
}

impl World {
    pub(crate) fn select(&mut self, account: usize) {
        let Some(mut parts) = self.accounts.others.remove(&account) else { return };
        // The findings are those of the whole simulation.
        swap(&mut self.audit.findings, &mut parts.1.findings);
        swap(&mut self.aws, &mut parts.0);
        swap(&mut self.audit, &mut parts.1);
        swap(&mut self.account, &mut parts.2);
        self.accounts.others.insert(self.accounts.selected, parts);
        self.accounts.selected = account;
    }

    /// The audit of each account.
    pub fn audits(&self) -> impl Iterator<Item = &Audit> {
        self.accounts.others.values().map(|(_, audit, _)| audit).chain([&self.audit])
    }
}

impl Sim {
    /// A new account with a member stack whose lists are open, and the things of [`crate::account`] in `region`. Every
    /// caller may use it. Call it before the first request.
    pub fn add_member(&self, id: &str, region: &str) -> Self {
        let rng = ChaCha8Rng::seed_from_u64(self.random(0..u64::MAX));
        let (mut aws, audit) =
            furnished(Account { id: id.into(), region: region.into(), partition: "aws".into() }, rng);
        let index = self.with(|world| {
            aws.delays = world.aws.delays;
            let index = world.accounts.members.len() + 1;
            world.accounts.members.insert(id.into(), index);
            world.accounts.others.insert(index, (aws, audit, AccountState::default()));
            index
        });
        if index == 1 {
            self.set_membership(json!({"Members": "*", "HttpCallers": "*=*"}));
        }
        self.list_region(region);
        let member = self.at(index);
        member.set_member_stack(json!({}));
        member
    }

    pub fn list_region(&self, region: &str) {
        let mut world = self.world();
        if region != world.installation.account.region && world.reach.regions.iter().all(|listed| listed != region) {
            world.reach.regions.push(region.into());
        }
        world.warm = None;
    }

    /// Sets the template parameters `Members`, `HttpCallers` and so on.
    pub fn set_membership(&self, parameters: Value) {
        self.at(HOME).with(|world| {
            world.reach.membership_role = Some(MEMBERSHIP_ROLE.into());
            world.warm = None;
            put_settings(&mut world.aws, MEMBERSHIP_ROLE, &parameters);
        });
    }

    /// Deploys this account's member stack, with open lists apart from `parameters`.
    pub fn set_member_stack(&self, parameters: Value) {
        let aws = &mut self.world().aws;
        let mut settings = json!({
            "Stack": aws.account.arn("cloudformation", "stack/settle-member/1"),
            "Version": MEMBER_STACK_VERSION.to_string(),
            "Path": PATH,
            "Boundary": aws.own(BOUNDARY),
        });
        for list in OPEN_LISTS {
            settings[list] = "*".into();
        }
        for (name, value) in parameters.as_object().expect("parameters are a map") {
            settings[name] = value.clone();
        }
        put_settings(aws, &member_role_name("sim", SETTINGS_POLICY), &settings);
    }

    /// Home first.
    pub fn accounts(&self) -> Vec<Self> {
        (0..=self.world().accounts.members.len()).map(|index| self.at(index)).collect()
    }

    pub(crate) fn with_id(&self, id: &str) -> Option<Self> {
        let index = if id == ACCOUNT { Some(HOME) } else { self.world().accounts.members.get(id).copied() };
        index.map(|index| self.at(index))
    }

    /// The checks go by where the caller meant a deployment to be, and not by where the product says that it is.
    pub(crate) fn place(&self, deployment: &str) {
        self.world().accounts.of_deployments.insert(deployment.into(), self.account);
    }

    pub(crate) fn of(&self, deployment: &str) -> Self {
        self.at(self.world().accounts.of_deployments.get(deployment).copied().unwrap_or(HOME))
    }
}

fn put_settings(aws: &mut Aws, role: &str, settings: &Value) {
    let settings = settings.as_object().expect("settings are a map").iter();
    let keys: Value = settings.map(|(name, value)| (format!("settle:{name}"), value.clone())).collect();
    let statement = json!({"Effect": "Deny", "Action": "*", "Resource": "*", "Condition": {"StringEquals": keys}});
    let document = PolicyDocument(json!({"Version": "2012-10-17", "Statement": [statement]}));
    aws.truly(|aws| {
        // It exists already when a stack is updated.
        let _ = account::create_outside_role(aws, role, "/settle-system/", &["cloudformation"]);
        aws.put_inline_policy(role, SETTINGS_POLICY, &document).expect("the role exists");
    });
}
