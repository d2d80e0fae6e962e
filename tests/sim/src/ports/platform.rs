use rand::Rng;
use settle_core::{Connector, Env, Time, ports::*, protocol::Execution};

use crate::{RunKey, Trouble, World, aws, members::HOME, process::Process, sleep};

const TABLE_ATTEMPTS: u32 = 6;
const FIRST_BACKOFF: aws::Millis = 40;
const MAX_EVENT_BYTES: usize = 256 * 1024;

impl Host for Process {
    fn now(&self) -> Time {
        Time((aws::EPOCH.0 + self.sim.now()).saturating_add_signed(self.skew))
    }

    fn unique(&self) -> String {
        format!("{:032x}", self.sim.world().aws.rng.random::<u128>())
    }

    fn metric(&self, metric: Metric, _: f64) {
        self.sim.world().metrics.push(metric);
    }
}

#[async_trait::async_trait]
impl Table for Process {
    async fn get(&self, key: &Key) -> AwsResult<Option<Item>> {
        self.outlast_throttling(|| self.get_once(key)).await
    }

    async fn query(&self, query: &Query<'_>) -> AwsResult<Vec<Item>> {
        self.outlast_throttling(|| self.query_once(query)).await
    }

    async fn write(&self, writes: &[Write]) -> AwsResult<bool> {
        self.outlast_throttling(|| self.write_once(writes)).await
    }
}

impl Process {
    /// The adapter's own retries, for a rate limit. A mishap stands for a fault that outlasted them.
    async fn outlast_throttling<T, F: Future<Output = AwsResult<T>>>(&self, call: impl Fn() -> F) -> AwsResult<T> {
        for retries in 0..TABLE_ATTEMPTS - 1 {
            match call().await {
                Err(error) if error.code == "ThrottlingException" && self.sim.world().faults.rate_limits.is_some() => {}
                answer => return answer,
            }
            sleep(self.sim.random(0..FIRST_BACKOFF << retries)).await;
        }
        call().await
    }

    async fn get_once(&self, key: &Key) -> AwsResult<Option<Item>> {
        const ACTION: &str = "dynamodb:GetItem";
        self.call(ACTION, |world| {
            let item = world.table.get(key).cloned();
            self.charge_read(world, ACTION, &key.partition, item.as_slice()).map(|()| item)
        })
        .await
    }

    async fn query_once(&self, query: &Query<'_>) -> AwsResult<Vec<Item>> {
        const ACTION: &str = "dynamodb:Query";
        self.call(ACTION, |world| {
            let items = world.table.query(query);
            self.charge_read(world, ACTION, query.partition, &items).map(|()| items)
        })
        .await
    }

    async fn write_once(&self, writes: &[Write]) -> AwsResult<bool> {
        const ACTION: &str = "dynamodb:PutItem";
        let mut writes = writes.to_vec();
        for write in &mut writes {
            self.sim.world().sabotage_table_write(write);
        }
        self.post(ACTION, &[], move |process, _| {
            let mut world = process.sim.world();
            for write in &writes {
                let size = if let Write::Put(item, _) = write { aws::Table::size(item) } else { 1 };
                // A transaction costs double.
                let units = size.div_ceil(1024) * writes.len().min(2);
                world.admit(ACTION, &aws::Table::key(write).partition, units as f64)?;
            }
            let written = world.table.write(&writes).map_err(|limit| {
                world.broken(format!("limit: {limit}"));
                AwsError::new(ACTION, 400, "ValidationException", limit)
            })?;
            drop(world);
            // The reaper ends a run whose executions keep dying.
            if written && matches!(process.actor.function, "finish" | "reaper") {
                for run in writes.iter().filter_map(run_written) {
                    process.sim.of(&run.0).notice_end(&run);
                }
            }
            Ok(written)
        })
        .await
    }

    fn charge_read(&self, world: &mut World, action: &'static str, partition: &str, items: &[Item]) -> AwsResult<()> {
        let units = items.iter().map(aws::Table::size).sum::<usize>().div_ceil(4096).max(1);
        if self.is_probe { Ok(()) } else { world.admit(action, partition, units as f64) }
    }
}

/// The run whose record this is, if it is one.
fn run_written(write: &Write) -> Option<RunKey> {
    let Key { partition, sort } = aws::Table::key(write);
    Some((partition.strip_prefix("deployment#")?.into(), sort.strip_prefix("run#")?.into()))
}

#[async_trait::async_trait]
impl Workflow for Process {
    async fn start(&self, execution: &Execution) -> AwsResult<()> {
        const ACTION: &str = "states:StartExecution";
        let execution = execution.clone();
        self.post(ACTION, &[], move |process, _| {
            process.sim.world().admit(ACTION, "", 1.0)?;
            process.sim.start_execution(execution)
        })
        .await
    }

    async fn state(&self, execution: &Execution) -> AwsResult<ExecutionState> {
        const ACTION: &str = "states:DescribeExecution";
        self.call(ACTION, |world| world.admit(ACTION, "", 1.0).map(|()| world.executions.state(execution))).await
    }
}

#[async_trait::async_trait]
impl Connector for Process {
    async fn connect(&self, env: &mut Env, account: &settle_spec::Account, session: &str) -> AwsResult<()> {
        const ACTION: &str = "sts:AssumeRole";
        let there = self.sim.with_id(&account.id);
        if there.as_ref().is_none_or(|there| there.account != self.sim.account) {
            self.call(ACTION, |world| world.admit(ACTION, "", 1.0)).await?;
            if self.sim.account != HOME || session.len() > 64 {
                self.sim.world().broken(format!("{} cannot enter {} as {session}", self.actor.function, account.id));
            }
            if there.as_ref().is_none_or(|there| there.world().meets(Trouble::ShutOut)) {
                let denial =
                    format!("is not authorized to perform: {ACTION} on resource: arn:aws:iam::{}:role/it", account.id);
                return Err(AwsError::new(ACTION, 403, "AccessDenied", denial));
            }
        }
        self.in_scope(there.expect("STS has let it in"), &account.region).connect_services(env);
        Ok(())
    }
}

#[async_trait::async_trait]
impl Events for Process {
    async fn publish(&self, detail_type: &str, detail: &serde_json::Value) -> AwsResult<()> {
        self.call("events:PutEvents", |world| {
            if crate::machine::json_size(detail) > MAX_EVENT_BYTES {
                world.broken(format!("limit: a {detail_type} event is larger than 256 KiB"));
            }
            world.events.push((detail_type.into(), detail.clone()));
            Ok(())
        })
        .await
    }
}

#[async_trait::async_trait]
impl StackReplies for Process {
    async fn send(&self, _: &SecretUrl, body: &str) -> AwsResult<()> {
        self.call("cloudformation:Reply", |world| {
            world.events.push(("Stack Reply".into(), serde_json::from_str(body).unwrap_or_default()));
            Ok(())
        })
        .await
    }
}

#[async_trait::async_trait]
impl Alarms for Process {
    async fn describe(&self, names: &[String]) -> AwsResult<Vec<AlarmView>> {
        self.read("cloudwatch:DescribeAlarms", |aws| Ok(aws.describe_alarms(names))).await
    }

    async fn has_fired_since(&self, name: &str, since: Time) -> AwsResult<bool> {
        self.read("cloudwatch:DescribeAlarmHistory", |aws| Ok(aws.alarm_history_has_firing(name, since))).await
    }
}
