//! One seed: deployments change under random faults, the faults heal, and everything must settle.

use std::collections::BTreeMap;

use futures::future::join_all;
use rand::{Rng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use settle_core::{
    api::{Reason, RunView, Status},
    desk::Order,
    limits::RECENT,
};
use settle_spec::Retire;

use crate::{
    Broken, Mishap, Sabotage, Shape, Sim, World,
    account::TENANTS,
    aws::{Delays, Millis, Span},
    simulate, sleep,
};

/// The chance that a seed has any one kind of fault. With all of them at once, the rare ones would be drowned out.
const FAULT_IS_ON: f64 = 0.35;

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
        sim.world().choose_conditions();
        sim.world().sabotage(sabotage);
        let at_first = sim.world().aws.fields();
        let tenants = &TENANTS[..pick(sim, &[1, 1, 1, 2, 2, 3])];
        join_all(tenants.iter().map(|tenant| send_requests(sim, tenant))).await;
        sleep(sim.random(0..90_000)).await;

        sim.world().heal();
        sim.come_to_rest().await;
        for tenant in tenants {
            sim.check_accounted_for(tenant);
        }
        if !sim.is_broken() {
            sim.world().detach_vandals_policy();
            sleep(10_000).await;
            join_all(tenants.iter().map(|tenant| converge_and_destroy(sim, tenant))).await;
        }
        if !sim.is_broken() {
            sim.come_to_rest().await;
            sim.check_nothing_claimed();
            sim.world().check_restored(&at_first);
        }
        sim.world().tally()
    })
}

/// One to four requests, each with a spec a little different from the last.
async fn send_requests(sim: &Sim, tenant: &'static str) {
    let mut shape = Shape::random(&mut sim.world().aws.rng, false);
    for turn in 0..sim.random(1..5) {
        let order = if turn == 0 { order_to_apply(sim, tenant, &shape) } else { any_order(sim, tenant, &shape) };
        shape.mutate(&mut sim.world().aws.rng);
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
}

fn any_order(sim: &Sim, tenant: &str, shape: &Shape) -> Order {
    let retires_manually = sim.world().audit.committed(tenant).options.retire == Retire::Manual;
    match sim.random(0..8) {
        0 => Order::Destroy,
        1 if retires_manually => Order::Retire,
        _ => order_to_apply(sim, tenant, shape),
    }
}

fn order_to_apply(sim: &Sim, tenant: &str, shape: &Shape) -> Order {
    let document = shape.document(tenant, &sim.world().aws);
    sim.world().note(format_args!("{tenant} wants {document}"));
    sim.order(tenant, &document)
}

/// Now and then a cancel, a stopped execution or a neighbour, some time into the run.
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
    while one_in(sim, 4) {
        sim.later(some_time(), Sim::neighbour);
    }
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

/// Whatever state the faults left, a spec applies, a further plan is empty, and a destroy succeeds.
async fn converge_and_destroy(sim: &Sim, tenant: &str) {
    if one_in(sim, 3) {
        // This one may be stuck on what only an apply puts back.
        let _ = sim.carry_out(tenant, Order::Retire).await;
        let order = order_that_cannot_conflict(sim, tenant);
        must_succeed(sim, tenant, order.clone()).await;
        must_plan_nothing(sim, tenant, &order).await;
    }
    must_succeed(sim, tenant, Order::Destroy).await;
}

/// Another tenant may still hold the first tenant's function, so that tenant asks for none.
fn order_that_cannot_conflict(sim: &Sim, tenant: &str) -> Order {
    let mut shape = Shape::random(&mut sim.world().aws.rng, true);
    loop {
        match order_to_apply(sim, tenant, &shape) {
            Order::Apply(spec) if tenant == TENANTS[0] && !spec.functions.is_empty() => {
                shape.mutate(&mut sim.world().aws.rng);
            }
            order => return order,
        }
    }
}

async fn must_succeed(sim: &Sim, tenant: &str, order: Order) {
    let outcome = match sim.carry_out(tenant, order).await {
        Ok(run) if run.status == Status::Succeeded => return,
        // The deployment was destroyed earlier, or its first request never got through.
        Err(rejection) if rejection.reason == Reason::NotFound => return,
        Ok(run) => format!("{:?} ends as {:?}: {:?}", run.action, run.status, run.error),
        Err(rejection) => format!("request is rejected: {rejection:?}"),
    };
    sim.world().broken(format!("with no faults, {tenant}'s {outcome}"));
}

async fn must_plan_nothing(sim: &Sim, tenant: &str, order: &Order) {
    // While replicas lag, five stale reads in a row make a plan show a repair.
    let Delays { iam, describe, .. } = sim.world().aws.delays;
    sleep(iam.1.max(describe.1)).await;
    let plan = sim.plan(tenant, order).await;
    if !plan.as_ref().is_ok_and(|plan| plan.steps.is_empty()) {
        sim.world().broken(format!("after a success, {tenant}'s plan is {plan:?}"));
    }
}

fn one_in(sim: &Sim, odds: u64) -> bool {
    sim.random(0..odds) == 0
}

fn pick<T: Copy>(sim: &Sim, choices: &[T]) -> T {
    choices[sim.random(0..choices.len() as u64) as usize]
}

impl World {
    /// Delays and skew are no faults, and stay.
    pub fn heal(&mut self) {
        self.note(format_args!("the faults heal"));
        self.faults.heal();
        self.aws.ec2.failed_boots = 0.0;
    }

    fn choose_conditions(&mut self) {
        self.choose_delays();
        self.choose_faults();
        let faults = &self.faults;
        self.note(format_args!(
            "{:?}\n{:?}\n{:?}\nskew {}",
            self.aws.delays, faults.on_services, faults.on_platform, faults.skew
        ));
    }

    fn choose_delays(&mut self) {
        let rng = &mut self.aws.rng;
        let consumer = [Span(0, 0), Span(2_000, 8_000), Span(0, 15_000), Span(5_000, 30_000), Span(0, 30_000)];
        let slow_consumer = [&consumer[..], &[Span(20_000, 70_000)]].concat();
        self.aws.delays = Delays {
            iam: one_of(rng, &[Span(0, 0), Span(0, 1_000), Span(0, 4_000)]),
            describe: one_of(rng, &[Span(0, 0), Span(0, 1_000), Span(0, 3_000)]),
            iam_to_ec2: one_of(rng, &slow_consumer),
            iam_to_lambda: one_of(rng, &slow_consumer),
            iam_to_policies: one_of(rng, &consumer),
            boot: one_of(rng, &[Span(0, 0), Span(1_000, 12_000)]),
            association: one_of(rng, &[Span(0, 0), Span(0, 5_000)]),
            function_update: one_of(rng, &[Span(200, 1_000), Span(1_000, 8_000)]),
        };
        self.faults.latency = one_of(rng, &[Span(20, 200), Span(20, 200), Span(50, 1_500)]);
        self.faults.skew = one_of(rng, &[0, 300, 1_000]);
    }

    fn choose_faults(&mut self) {
        use Mishap::*;
        let rng = &mut self.aws.rng;
        let mut chance = |choices: &[f64]| if rng.random_bool(FAULT_IS_ON) { one_of(rng, choices) } else { 0.0 };
        let faults = &mut self.faults;
        for mishap in [Throttle, Fail, LoseRequest, LoseReply, LandLate, LandVeryLate, CrashBefore, CrashAfter] {
            faults.on_services.push((mishap, chance(&[0.005, 0.02, 0.06])));
            faults.on_platform.push((mishap, chance(&[0.0, 0.001, 0.005])));
        }
        faults.on_services.push((Deny, chance(&[0.003, 0.02])));
        faults.on_services.push((ExpireCredentials, chance(&[0.0, 0.01])));
        faults.on_services.retain(|(_, chance)| *chance > 0.0);
        faults.on_platform.retain(|(_, chance)| *chance > 0.0);
        faults.duplicates = chance(&[0.02, 0.2]);
        faults.refused_invocations = chance(&[0.02, 0.1]);
        faults.lost_status_events = chance(&[0.5, 1.0]);
        self.aws.ec2.bare_launches = chance(&[0.3]);
        self.aws.ec2.failed_boots = chance(&[0.0, 0.1]);
        if chance(&[1.0]) > 0.0 {
            self.aws.ec2.sold_out.insert("t3.scarce".into());
        }
        let runs_one_at_a_time = chance(&[1.0, 0.0]) > 0.0;
        self.installation.max_concurrent_runs = if runs_one_at_a_time { 1 } else { 20 };
    }

    fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for (mishap, count) in &self.faults.fired {
            tally.count(format!("mishap {mishap:?}"), *count);
        }
        for (disturbance, count) in &self.usage.disturbances {
            tally.count(format!("mishap {disturbance}"), *count);
        }
        for run in &self.audit.ended {
            tally.count(format!("run {:?}", run.status), 1);
            tally.count(format!("door {:?}", run.door), 1);
        }
        for (function, action) in &self.usage.permissions {
            tally.count(format!("call {function} {action}"), 1);
        }
        tally.count("calls".into(), self.usage.calls_to(""));
        tally.count("executions".into(), self.executions.started() as u64);
        tally
    }
}

fn one_of<T: Copy>(rng: &mut ChaCha8Rng, choices: &[T]) -> T {
    *choices.choose(rng).expect("there is a choice")
}
