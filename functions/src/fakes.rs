//! A function whose table, workflow, bus and stack are in memory.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::Value;
use settle_core::{
    Env,
    ports::{
        AwsError, AwsResult, Events, ExecutionState, Expect, Item, Key, Query, SecretUrl, StackReplies, Table,
        Workflow, Write,
    },
    protocol::Execution,
};

use crate::{host::LambdaHost, runtime::Function, settings::Settings};

pub fn function() -> (Function, Arc<Fake>) {
    let settings = Settings::read(&environment()).unwrap();
    let fake = Arc::new(Fake::default());
    let host = Arc::new(LambdaHost { installation: "settle".into() });
    let mut env = Env::new(settings.installation.clone(), host, fake.clone());
    env.workflow = Some(fake.clone());
    env.events = Some(fake.clone());
    env.stack_replies = Some(fake.clone());
    (Function { name: "test".into(), env, settings }, fake)
}

pub fn environment() -> BTreeMap<String, String> {
    let variables = [
        ("SETTLE_STACK_ID", "arn:aws:cloudformation:eu-west-1:123456789012:stack/settle/0f3c"),
        ("SETTLE_TABLE", "table"),
        ("SETTLE_BUS", "settle"),
        ("SETTLE_STATE_MACHINE", "arn:aws:states:eu-west-1:123456789012:stateMachine:settle"),
        ("SETTLE_PAUSED", "false"),
        ("SETTLE_MAX_CONCURRENT_RUNS", "50"),
        ("SETTLE_IAM_PATH", "/settle/settle/eu-west-1/"),
        ("SETTLE_BOUNDARY", "arn:aws:iam::123456789012:policy/settle-system/settle/eu-west-1/boundary"),
        ("SETTLE_OWN_ROLES", "arn:aws:iam::123456789012:role/settle-system/settle/eu-west-1/*"),
    ];
    variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
}

#[derive(Default)]
pub struct Fake(Mutex<Cloud>);

#[derive(Default)]
pub struct Cloud {
    pub table: Health,
    pub items: BTreeMap<Key, Item>,
    pub started: Vec<Execution>,
    pub published: Vec<(String, Value)>,
    pub replies: Vec<Value>,
}

#[derive(Clone, Copy, Default)]
pub enum Health {
    #[default]
    Up,
    Down,
    Denies,
    Panics,
}

impl Fake {
    pub fn state(&self) -> MutexGuard<'_, Cloud> {
        self.0.lock().unwrap()
    }

    fn table(&self) -> AwsResult<MutexGuard<'_, Cloud>> {
        let health = self.state().table;
        match health {
            Health::Up => Ok(self.state()),
            Health::Down => Err(AwsError::unanswered("dynamodb:GetItem", "the table is down")),
            Health::Denies => Err(AwsError::new("dynamodb:GetItem", 400, "AccessDeniedException", "the table says no")),
            Health::Panics => panic!("the table panics"),
        }
    }
}

#[async_trait::async_trait]
impl Table for Fake {
    async fn get(&self, key: &Key) -> AwsResult<Option<Item>> {
        Ok(self.table()?.items.get(key).cloned())
    }

    async fn query(&self, query: &Query<'_>) -> AwsResult<Vec<Item>> {
        let mut items: Vec<_> = self.table()?.items.values().cloned().collect();
        items.retain(|Item { key, .. }| {
            let is_past = |after| if query.descending { key.sort.as_str() < after } else { key.sort.as_str() > after };
            key.partition == query.partition && key.sort.starts_with(query.prefix) && query.after.is_none_or(is_past)
        });
        if query.descending {
            items.reverse();
        }
        items.truncate(query.limit);
        Ok(items)
    }

    async fn write(&self, writes: &[Write]) -> AwsResult<bool> {
        let mut cloud = self.table()?;
        let mut items = cloud.items.clone();
        for write in writes {
            let (old, expect) = match write {
                Write::Put(item, expect) => (items.insert(item.key.clone(), item.clone()), expect),
                Write::Delete(key, expect) => (items.remove(key), expect),
            };
            if *expect != Expect::Anything
                && *expect != old.map_or(Expect::Absent, |old| Expect::Revision(old.revision))
            {
                return Ok(false);
            }
        }
        cloud.items = items;
        Ok(true)
    }
}

#[async_trait::async_trait]
impl Workflow for Fake {
    async fn start(&self, execution: &Execution) -> AwsResult<()> {
        let started = &mut self.state().started;
        if !started.contains(execution) {
            started.push(execution.clone());
        }
        Ok(())
    }

    async fn state(&self, execution: &Execution) -> AwsResult<ExecutionState> {
        Ok(if self.state().started.contains(execution) { ExecutionState::Running } else { ExecutionState::Missing })
    }
}

#[async_trait::async_trait]
impl Events for Fake {
    async fn publish(&self, detail_type: &str, detail: &Value) -> AwsResult<()> {
        self.state().published.push((detail_type.into(), detail.clone()));
        Ok(())
    }
}

#[async_trait::async_trait]
impl StackReplies for Fake {
    async fn send(&self, _: &SecretUrl, body: &str) -> AwsResult<()> {
        self.state().replies.push(serde_json::from_str(body).unwrap());
        Ok(())
    }
}
