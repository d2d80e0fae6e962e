//! One seed: deployments change under random faults, the faults heal, and everything must settle.

use std::collections::BTreeMap;

use futures::future::join_all;
use rand::{Rng, seq::IndexedRandom};
use settle_core::{
    api::{Reason, RunView, Status},
    desk::Order,
    limits::RECENT,
};

use crate::{
    Broken, Mishap, Sabotage, Shape, Sim, World,
    account::TENANTS,
    aws::{Delays, Span},
    simulate, sleep,
};

/// What happened, by name: each status that a run ended in, each mishap, and so on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally(pub BTreeMap<String, u64>);

impl Tally {
    pub fn add(&mut self, other: Self) {
        for (name, count) in other.0 {
            *self.0.entry(name).or_default() += count;
        }
    }
}

pub fn run_seed(seed: u64, sabotage: Option<Sabotage>, trace: bool) -> Result<Tally, Broken> {
    simulate(seed, trace, async |sim| {
        let before = sim.with(|world| {
            world.choose_weather();
            world.sabotage(sabotage);
            world.aws.facts()
        });
        let tenants = &TENANTS[..[1, 1, 1, 2, 2, 3][sim.random(0..6) as usize]];
        join_all(tenants.iter().map(|tenant| tenant_story(sim, tenant))).await;
        sleep(sim.random(0..90_000)).await;

        sim.world().heal();
        sim.come_to_rest().await;
        tenants.iter().for_each(|tenant| sim.check_accounted_for(tenant));
        if !sim.is_broken() {
            sim.world().detach_vandals_policy();
            sleep(10_000).await;
            join_all(tenants.iter().map(|tenant| converge_and_destroy(sim, tenant))).await;
        }
        if !sim.is_broken() {
            sim.come_to_rest().await;
            sim.check_nothing_claimed();
            sim.world().check_restored(&before);
        }
        sim.world().tally()
    })
}

async fn tenant_story(sim: &Sim, tenant: &'static str) {
    let mut shape = Shape::random(&mut sim.world().aws.rng, false);
    for turn in 0..sim.random(1..5) {
        let order = match if turn == 0 { 2 } else { sim.random(0..8) } {
            0 => Order::Destroy,
            1 if sim.world().audit.committed(tenant).options.retire == settle_spec::Retire::Manual => Order::Retire,
            _ => order_of(sim, tenant, &shape),
        };
        shape.mutate(&mut sim.world().aws.rng);
        let request = sim.request(tenant, order);
        let Ok(run) = sim.submit(&request).await else { continue };
        if sim.random(0..6) == 0 && sim.submit(&request).await.is_ok_and(|again| again.id != run.id) {
            sim.world().broken("promise 6: a repeated request made a second run");
        }
        interfere(sim, &run);
        if sim.random(0..4) == 0 {
            sleep(sim.random(0..30_000)).await;
        } else if sim.follow(&run).await.status == Status::Succeeded && sim.random(0..5) == 0 {
            // Until then the inventory outranks what IAM shows.
            sleep(u64::from(RECENT + 5) * 1000).await;
            if sim.vandalize(tenant).await {
                sim.check_drift(2).await;
            }
        }
    }
}

fn order_of(sim: &Sim, tenant: &str, shape: &Shape) -> Order {
    let document = shape.document(tenant, &sim.world().aws);
    sim.world().note(format_args!("{tenant} wants {document}"));
    sim.order(tenant, &document)
}

/// Now and then a cancel, a stopped execution or a neighbour, some time into the run.
fn interfere(sim: &Sim, run: &RunView) {
    let moment = || {
        let within = [2_000, 20_000, 70_000][sim.random(0..3) as usize];
        sim.random(0..within)
    };
    if sim.random(0..7) == 0 {
        let run = run.clone();
        sim.later(moment(), |sim| async move { drop(sim.cancel(&run).await) });
    }
    while sim.random(0..7) == 0 {
        let id = run.id.clone();
        sim.later(moment(), |sim| async move {
            let world = sim.world();
            world
                .executions
                .running()
                .iter()
                .filter(|name| name.contains(&id))
                .for_each(|it| world.executions.abort(it));
        });
    }
    while sim.random(0..4) == 0 {
        sim.later(moment(), Sim::neighbour);
    }
}

/// Whatever state the faults left, a spec applies, a further plan is empty, and a destroy succeeds.
async fn converge_and_destroy(sim: &Sim, tenant: &str) {
    let succeed = async |order: Order| {
        let outcome = sim.carry_out(tenant, order).await;
        match &outcome {
            Ok(run) if run.status == Status::Succeeded => {}
            Err(rejection) if rejection.reason == Reason::NotFound => {}
            other => {
                let outcome = other.as_ref().map(|run| (run.action, run.status, &run.error));
                sim.world().broken(format!("with no faults, a run of {tenant} ends as {outcome:?}"));
            }
        }
    };
    if sim.random(0..3) == 0 {
        // This one may be stuck on what only an apply puts back.
        let _ = sim.carry_out(tenant, Order::Retire).await;
        let mut shape = Shape::random(&mut sim.world().aws.rng, true);
        // Another tenant may hold the first one's function.
        let order = loop {
            match order_of(sim, tenant, &shape) {
                Order::Apply(spec) if tenant == TENANTS[0] && !spec.functions.is_empty() => {}
                order => break order,
            }
            shape.mutate(&mut sim.world().aws.rng);
        };
        succeed(order.clone()).await;
        // While replicas lag, five stale reads in a row make a plan show a repair.
        let Delays { iam, describe, .. } = sim.world().aws.delays;
        sleep(iam.1.max(describe.1)).await;
        let plan = sim.plan(tenant, &order).await;
        if !plan.as_ref().is_ok_and(|plan| plan.steps.is_empty()) {
            sim.world().broken(format!("after a success, {tenant}'s plan is {plan:?}"));
        }
    }
    succeed(Order::Destroy).await;
}

impl World {
    /// Each seed turns on only some of the faults, so that none is always drowned out by the others.
    fn choose_weather(&mut self) {
        use Mishap::*;
        let rng = &mut self.aws.rng;
        let mut span = |choices: &[(u64, u64)]| choices.choose(rng).map_or_else(Span::default, |it| Span(it.0, it.1));
        let consumer = [(0, 0), (2_000, 8_000), (0, 15_000), (5_000, 30_000), (0, 30_000), (20_000, 70_000)];
        self.aws.delays = Delays {
            iam: span(&[(0, 0), (0, 1_000), (0, 4_000)]),
            describe: span(&[(0, 0), (0, 1_000), (0, 3_000)]),
            iam_to_ec2: span(&consumer),
            iam_to_lambda: span(&consumer),
            iam_to_policies: span(&consumer[..5]),
            boot: span(&[(0, 0), (1_000, 12_000)]),
            association: span(&[(0, 0), (0, 5_000)]),
            function_update: span(&[(200, 1_000), (1_000, 8_000)]),
        };
        self.faults.latency = span(&[(20, 200), (20, 200), (50, 1_500)]);
        self.faults.skew = span(&[(0, 0), (300, 300), (1_000, 1_000)]).0;
        let mut rate =
            |rates: &[f64]| if rng.random_bool(0.35) { rates.choose(rng).copied().unwrap_or(0.0) } else { 0.0 };
        for mishap in [Throttle, Fail, LoseRequest, LoseReply, LandLate, LandVeryLate, CrashBefore, CrashAfter] {
            self.faults.on_services.push((mishap, rate(&[0.005, 0.02, 0.06])));
            self.faults.on_platform.push((mishap, rate(&[0.0, 0.001, 0.005])));
        }
        self.faults.on_services.extend([(Deny, rate(&[0.003, 0.02])), (ExpireCredentials, rate(&[0.0, 0.01]))]);
        self.faults.on_services.retain(|(_, chance)| *chance > 0.0);
        self.faults.on_platform.retain(|(_, chance)| *chance > 0.0);
        self.faults.duplicates = rate(&[0.02, 0.2]);
        self.faults.refused_invocations = rate(&[0.02, 0.1]);
        self.faults.lost_status_events = rate(&[0.5, 1.0]);
        self.aws.ec2.bare_launches = rate(&[0.3]);
        self.aws.ec2.failed_boots = rate(&[0.0, 0.1]);
        self.aws.ec2.sold_out.extend((rate(&[1.0]) > 0.0).then(|| "t3.scarce".to_owned()));
        self.installation.max_concurrent_runs = if rate(&[1.0, 0.0]) > 0.0 { 1 } else { 20 };
        let faults = &self.faults;
        self.note(format_args!(
            "{:?}\n{:?}\n{:?}\nskew {}",
            self.aws.delays, faults.on_services, faults.on_platform, faults.skew
        ));
    }

    /// Delays and skew are no faults, and stay.
    pub fn heal(&mut self) {
        self.note(format_args!("the faults heal"));
        self.faults.heal();
        self.aws.ec2.failed_boots = 0.0;
    }

    fn tally(&self) -> Tally {
        let mut tally: BTreeMap<_, _> =
            self.faults.fired.iter().map(|(it, count)| (format!("mishap {it:?}"), *count)).collect();
        tally.extend(self.usage.disturbances.iter().map(|(it, count)| (format!("mishap {it}"), *count)));
        for run in &self.audit.ended {
            *tally.entry(format!("run {:?}", run.status)).or_default() += 1;
            *tally.entry(format!("door {:?}", run.door)).or_default() += 1;
        }
        tally.extend(self.usage.permissions.iter().map(|(function, action)| (format!("call {function} {action}"), 1)));
        tally.insert("calls".into(), self.usage.calls_to(""));
        tally.insert("executions".into(), self.executions.started() as u64);
        Tally(tally)
    }
}
