//! The automatic drift checks, and the repairs that they start.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use settle_core::{
    Kind,
    api::{Door, DriftResult, Status},
    desk::{self, Order},
    drift,
    ports::{AwsResult, ExecutionState, Item, Key, Query, Table, Workflow, Write},
    protocol::Execution,
    reaper,
};
use settle_sim::{Actor, Mishap, Sim, sleep};

use crate::{door_support::*, support::*};

fn repairing() -> Value {
    with(&one_role(), json!({"options": {"onDrift": "repair"}}))
}

#[test]
fn a_check_that_fails_is_counted_each_time_and_published_once() {
    story(async |sim| {
        apply(sim, &one_role()).await;
        sim.world().faults.on_services = vec![(Mishap::Deny, 1.0)];
        check_on_schedule(sim).await;
        check_on_schedule(sim).await;
        let published = events(sim, "Drift Check Failed");
        assert_eq!((published.len(), counted(sim, "DriftChecksFailed")), (1, 2));
        assert_eq!([&published[0]["deployment"], &published[0]["error"]["kind"]], [NAME, "denied"]);
        let last = || sim.probe(async |env| drift::last_check(&env, NAME).await).unwrap().unwrap();
        assert_eq!((last().result, last().error.unwrap().kind), (DriftResult::Failed, Kind::Denied));
        sim.world().faults.heal();
        check_on_schedule(sim).await;
        assert_eq!((last().result, last().error), (DriftResult::Clean, None));
        sim.world().faults.throttles_one_in = 1;
        check_on_schedule(sim).await;
        assert_eq!(events(sim, "Drift Check Failed")[1]["error"]["awsCode"], "Throttling");
    });
}

#[test]
fn drift_that_returns_days_after_a_repair_is_repaired_again() {
    story(async |sim| {
        apply(sim, &repairing()).await;
        let mut repairs = Vec::new();
        for pause in [600_000, 25 * 3_600_000] {
            sleep(pause).await;
            detach_by_hand(sim, "app");
            sleep(2000).await;
            check_on_schedule(sim).await;
            let run = sim.follow(&latest_run(sim)).await;
            assert_eq!((run.door, run.status), (Door::Drift, Status::Succeeded));
            assert_eq!(events(sim, "Drift Detected").pop().unwrap()["repairRun"], run.id);
            repairs.push(run.id);
        }
        assert_ne!(repairs[0], repairs[1]);
    });
}

/// The table, with something that happens just before the desk looks a request's key up.
struct BeforeSubmission {
    table: Arc<dyn Table>,
    sim: Sim,
    order: Mutex<Option<Order>>,
}

#[async_trait::async_trait]
impl Table for BeforeSubmission {
    async fn get(&self, key: &Key) -> AwsResult<Option<Item>> {
        let order = self.order.lock().unwrap().take_if(|_| key.sort.starts_with("key#"));
        if let Some(order) = order {
            let (sim, (done, ended)) = (self.sim.clone(), tokio::sync::oneshot::channel());
            sim.later(0, async move |sim| drop(done.send(sim.carry_out(NAME, order).await)));
            assert_eq!(ended.await.unwrap().unwrap().status, Status::Succeeded);
        }
        self.table.get(key).await
    }

    async fn query(&self, query: &Query<'_>) -> AwsResult<Vec<Item>> {
        self.table.query(query).await
    }

    async fn write(&self, writes: &[Write]) -> AwsResult<bool> {
        self.table.write(writes).await
    }
}

#[test]
fn a_repair_does_not_undo_a_run_that_ended_after_the_check() {
    story(async |sim| {
        apply(sim, &repairing()).await;
        let_writes_age().await;
        detach_by_hand(sim, "app");
        sleep(2000).await;
        let newer = sim.order(NAME, &with(&repairing(), json!({"roles.app.policies": null})));
        let check = sim.invoke(Actor::outside_runs("drift"), async |mut env| {
            let order = Some(newer).into();
            env.table = Arc::new(BeforeSubmission { table: env.table.clone(), sim: sim.clone(), order });
            drift::on_schedule(&env).await
        });
        check.await.unwrap().unwrap();
        assert_eq!(sim.world().audit.ended.len(), 2, "the newer spec was never applied");
        assert_eq!(latest_run(sim).door, Door::Api);
        assert_eq!((events(sim, "Drift Detected").len(), counted(sim, "DriftChecksFailed")), (0, 0));
    });
}

/// The table, for a function that may not record a run.
struct RefusesRuns(Arc<dyn Table>);

#[async_trait::async_trait]
impl Table for RefusesRuns {
    async fn get(&self, key: &Key) -> AwsResult<Option<Item>> {
        self.0.get(key).await
    }

    async fn query(&self, query: &Query<'_>) -> AwsResult<Vec<Item>> {
        self.0.query(query).await
    }

    async fn write(&self, writes: &[Write]) -> AwsResult<bool> {
        if matches!(&writes[0], Write::Put(item, _) if item.key.sort.starts_with("run#")) {
            return Err(Mishap::Deny.error("dynamodb:PutItem"));
        }
        self.0.write(writes).await
    }
}

#[test]
fn a_repair_that_cannot_be_started_fails_the_check() {
    story(async |sim| {
        apply(sim, &repairing()).await;
        let_writes_age().await;
        detach_by_hand(sim, "app");
        sleep(2000).await;
        let check = sim.invoke(Actor::outside_runs("drift"), async |mut env| {
            env.table = Arc::new(RefusesRuns(env.table.clone()));
            drift::on_schedule(&env).await
        });
        check.await.unwrap().unwrap();
        assert_eq!(events(sim, "Drift Detected")[0]["repairRun"], Value::Null);
        assert_eq!(events(sim, "Drift Check Failed")[0]["error"]["kind"], "denied");
    });
}

struct DeniedWorkflow;

#[async_trait::async_trait]
impl Workflow for DeniedWorkflow {
    async fn start(&self, _: &Execution) -> AwsResult<()> {
        Err(Mishap::Deny.error("states:StartExecution"))
    }

    async fn state(&self, _: &Execution) -> AwsResult<ExecutionState> {
        Ok(ExecutionState::Missing)
    }
}

/// The alarm on the reaper fires when no sweep is counted.
#[test]
fn a_sweep_that_cannot_start_a_waiting_run_is_not_counted() {
    story(async |sim| {
        let request = sim.request(NAME, sim.order(NAME, &one_role()));
        let sweep = sim.invoke(Actor::outside_runs("reaper"), async |mut env| {
            env.workflow = Some(Arc::new(DeniedWorkflow));
            desk::submit(&env, request).await.unwrap();
            let before = counted(sim, "ReaperSweeps");
            (reaper::sweep(&env).await.is_err(), counted(sim, "ReaperSweeps") - before)
        });
        assert_eq!(sweep.await.unwrap(), (true, 0));
    });
}
