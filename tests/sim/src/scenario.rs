//! One seed: deployments change under random faults, the faults heal, and everything must settle.
//!
//! Every fourth seed spreads its deployments over three accounts, one of them in another region.

use std::collections::BTreeMap;

use futures::future::join_all;

use settle_core::{
    Kind,
    api::{Action, Door, RunView, Status},
    desk::Order,
    limits::RECENT,
};
use settle_spec::Retire;

use crate::{
    Broken, Mishap, Rule, Sabotage, Shape, Sim, Trouble, World,
    account::{TENANTS, alarm_of},
    aftermath,
    aws::{Fields, Millis},
    members::HOME,
    simulate, sleep,
};

/// A denial of one of these stops a run before its commit.
const FORWARD_ACTIONS: [&str; 7] = [
    "ec2:RunInstances",
    "lambda:UpdateFunctionConfiguration",
    "iam:AddRoleToInstanceProfile",
    "s3:PutBucketPolicy",
    "ecs:ListTasks",
    "autoscaling:DescribeScalingActivities",
    "sns:SetTopicAttributes",
];
/// A denial of one of these, after so many calls, leaves a rollback or a retirement stuck.
const CLEANUP_ACTIONS: [(&str, usize); 14] = [
    ("ecs:UpdateService", 1),
    ("autoscaling:UpdateAutoScalingGroup", 1),
    ("ec2:ReplaceIamInstanceProfileAssociation", 2),
    ("kms:RevokeGrant", 0),
    ("sqs:SetQueueAttributes", 1),
    ("iam:Delete", 0),
    ("iam:DeleteRole", 1),
    ("iam:DeleteInstanceProfile", 0),
    ("iam:DetachRolePolicy", 0),
    ("iam:Untag", 0),
    ("iam:SetDefaultPolicyVersion", 0),
    ("iam:UpdateAssumeRolePolicy", 1),
    ("ec2:TerminateInstances", 0),
    ("lambda:Update", 1),
];

/// What happened, by name: each status that a run ended in, each mishap, and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally(pub BTreeMap<String, u64>);

impl Tally {
    pub fn add(&mut self, other: Self) {
        for (name, count) in other.0 {
            self.count(name, count);
        }
    }

    fn count(&mut self, name: String, count: u64) {
        *self.0.entry(name).or_default() += count;
    }
}

pub fn run_seed(seed: u64, sabotage: Option<Sabotage>, trace: bool) -> Result<Tally, Broken> {
    simulate(seed, trace, async |sim| {
        let in_many_accounts = seed % 4 == 3;
        if in_many_accounts {
            sim.add_member("222222222222", "eu-west-1");
            sim.add_member("333333333333", "us-east-1");
        }
        let mut accounts = Vec::new();
        for sim in sim.accounts() {
            sim.world().choose_conditions();
            sim.world().sabotage(sabotage);
            let at_first = sim.world().aws.fields();
            accounts.push(Tenants { sim, at_first, names: Vec::new(), last_specs: Vec::new() });
        }
        for tenant in &TENANTS[..pick(sim, if in_many_accounts { &[2, 3] } else { &[1, 1, 1, 2, 2, 3] })] {
            accounts[if in_many_accounts { pick(sim, &[0, 1, 1, 1, 2]) } else { 0 }].names.push(tenant);
        }
        join_all(accounts.iter_mut().map(Tenants::send_requests)).await;
        sleep(sim.random(0..90_000)).await;
        accounts.iter().for_each(|account| account.sim.world().heal());
        sim.come_to_rest().await;
        for Tenants { sim, names, .. } in &accounts {
            names.iter().for_each(|tenant| sim.check_accounted_for(tenant));
        }
        if !sim.is_broken() {
            join_all(accounts.iter_mut().filter(|account| !account.names.is_empty()).map(Tenants::clear_up)).await;
        }
        if !sim.is_broken() {
            sim.come_to_rest().await;
            sim.check_nothing_claimed();
            accounts.iter().for_each(|account| account.sim.world().check_restored(&account.at_first));
        }
        sim.world().tally()
    })
}

/// The deployments of one account.
struct Tenants {
    sim: Sim,
    at_first: Fields,
    names: Vec<&'static str>,
    last_specs: Vec<Option<Order>>,
}

impl Tenants {
    async fn send_requests(&mut self) {
        self.last_specs = join_all(self.names.iter().map(|tenant| send_requests(&self.sim, tenant))).await;
    }

    async fn clear_up(&mut self) {
        clear_up(&self.sim, &self.names, std::mem::take(&mut self.last_specs), &mut self.at_first).await;
    }
}

async fn clear_up(sim: &Sim, tenants: &[&str], mut last_specs: Vec<Option<Order>>, at_first: &mut Fields) {
    sim.world().detach_vandals_policy();
    for (tenant, last) in tenants.iter().zip(&mut last_specs) {
        if one_in(sim, 2) && sim.world().replace_half_adopted_role(tenant, at_first) {
            *last = None;
        }
    }
    let read_lag = sim.world().aws.delays.longest_read();
    sleep(read_lag).await;
    join_all(tenants.iter().zip(last_specs).map(|(tenant, last)| aftermath::converge(sim, tenant, last))).await;
    aftermath::destroy_all(sim, tenants).await;
    if one_in(sim, 5) {
        aftermath::reuse_fixed_names(sim, tenants[0]).await;
    }
}

/// One to four requests, most with a spec a little different from the last. Returns the last that was an apply.
async fn send_requests(sim: &Sim, tenant: &'static str) -> Option<Order> {
    let mut last_spec = None;
    // A tenant that starts late finds the others' resources in place.
    sleep(if tenant == TENANTS[0] { 0 } else { sim.random(0..pick(sim, &[1, 20_000, 120_000])) }).await;
    let mut shape = Shape::random(&mut sim.world().aws.rng, false);
    for turn in 0..sim.random(1..5) {
        let order = if turn == 0 { order_to_apply(sim, tenant, &shape) } else { any_order(sim, tenant, &shape) };
        if let Order::Apply(_) = order {
            last_spec = Some(order.clone());
        }
        if !one_in(sim, 4) {
            shape.mutate(&mut sim.world().aws.rng);
        }
        let request = sim.request(tenant, order);
        let Ok(run) = sim.submit(&request).await else { continue };
        if one_in(sim, 6) && sim.submit(&request).await.is_ok_and(|again| again.id != run.id) {
            sim.world().broken("promise 6: a repeated request made a second run");
        }
        interfere(sim, &run);
        if one_in(sim, 4) {
            // The next request may then meet this run under way.
            sleep(sim.random(0..30_000)).await;
        } else if sim.follow(&run).await.status == Status::Succeeded && one_in(sim, 5) {
            cause_drift(sim, tenant).await;
        }
    }
    last_spec
}

fn any_order(sim: &Sim, tenant: &str, shape: &Shape) -> Order {
    let retires_manually = sim.world().audit.committed(tenant).options.retire == Retire::Manual;
    match sim.random(0..6) {
        0 => Order::Destroy,
        1 if retires_manually => Order::Retire,
        _ => order_to_apply(sim, tenant, shape),
    }
}

pub(crate) fn order_to_apply(sim: &Sim, tenant: &str, shape: &Shape) -> Order {
    let document = shape.document(tenant, &sim.world().aws);
    sim.world().note(format_args!("{tenant} wants {document}"));
    sim.order(tenant, &document)
}

/// Now and then a cancel, a stopped execution, a neighbour, an alarm or a lasting denial, some time into the run.
fn interfere(sim: &Sim, run: &RunView) {
    let some_time = || sim.random(0..pick(sim, &[2_000, 20_000, 70_000]));
    if one_in(sim, 7) {
        let run = run.clone();
        sim.later(some_time(), |sim| async move {
            sim.cancel(&run).await;
        });
    }
    while one_in(sim, 7) {
        let id = run.id.clone();
        sim.later(some_time(), |sim| async move { stop_executions(&sim, &id) });
    }
    if one_in(sim, 5) {
        let run = run.clone();
        sim.later(0, |sim| async move { deny_until_over(&sim, &run).await });
    }
    if one_in(sim, 3) {
        let (alarm, lasts) = (alarm_of(&run.deployment), pick(sim, &[500, 20_000]));
        sim.later(some_time(), |sim| async move {
            sim.world().aws.set_alarm(&alarm, true);
            sleep(lasts).await;
            sim.world().aws.set_alarm(&alarm, false);
        });
    }
    while one_in(sim, 4) {
        sim.later(some_time(), Sim::neighbour);
    }
    if sim.account != HOME && one_in(sim, 5) {
        let trouble = pick(sim, &[Trouble::ShutOut, Trouble::Unreachable, Trouble::Throttled, Trouble::Slow]);
        let lasts = pick(sim, &[3_000, 60_000]);
        sim.later(some_time() / 2, |sim| async move {
            sim.world().account.trouble = Some(trouble);
            sleep(lasts).await;
            sim.world().account.trouble = None;
        });
    }
}

async fn deny_until_over(sim: &Sim, run: &RunView) {
    let denials = [(pick(sim, &FORWARD_ACTIONS), 0), pick(sim, &CLEANUP_ACTIONS)];
    let rules = denials.map(|(action, skip)| Rule { skip, ..Rule::always(Mishap::Deny, action) });
    sim.world().faults.rules.extend(rules);
    sim.follow(run).await;
    sim.world().faults.rules.clear();
}

fn stop_executions(sim: &Sim, run: &str) {
    let executions = &sim.world().executions;
    for name in executions.running().iter().filter(|name| name.contains(run)) {
        executions.abort(name);
    }
}

async fn cause_drift(sim: &Sim, tenant: &str) {
    // Until then the inventory outranks what IAM shows.
    sleep(Millis::from(RECENT + 5) * 1000).await;
    if sim.vandalize(tenant).await {
        sim.check_drift(2).await;
    }
}

pub(crate) fn one_in(sim: &Sim, odds: u64) -> bool {
    sim.random(0..odds) == 0
}

pub(crate) fn pick<T: Copy>(sim: &Sim, choices: &[T]) -> T {
    choices[sim.random(0..choices.len() as u64) as usize]
}

impl World {
    fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for (mishap, count) in &self.faults.fired {
            tally.count(format!("mishap {mishap:?}"), *count);
        }
        for (disturbance, count) in &self.usage.disturbances {
            tally.count(format!("mishap {disturbance}"), *count);
        }
        for run in self.audits().flat_map(|audit| &audit.ended) {
            if run.account != self.installation.account.id {
                tally.count("run in a member".into(), 1);
            }
            tally.count(format!("run {:?}", run.status), 1);
            tally.count(format!("door {:?}", run.door), 1);
            if run.error.as_ref().is_some_and(|fault| fault.kind == Kind::Alarm) {
                tally.count("run ended by an alarm".into(), 1);
            }
            if run.action == Action::Retire && run.door == Door::Reaper {
                tally.count("run retiring by time".into(), 1);
            }
        }
        for (function, action) in &self.usage.permissions {
            tally.count(format!("call {function} {action}"), 1);
        }
        tally.count("calls".into(), self.usage.calls_to(""));
        tally.count("executions".into(), self.executions.started() as u64);
        tally
    }
}
