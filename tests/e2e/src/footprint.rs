//! How near a deployment came to the limits of Step Functions and DynamoDB, which the emulator does not enforce.

use serde_json::{Value, json};

use crate::{Deployment, Sandbox, eventually};

/// What AWS logs and the emulator does not: TaskStarted for each try, a Map's start and end, and for each of its items
/// the start and end of the iteration, of its Task state, and of the Pass state that may catch it.
const UNLOGGED_EVENTS: (usize, usize, usize) = (1, 2, 6);

#[derive(Debug, Clone, Copy, Default)]
pub struct Footprint {
    /// The longest history of an execution, as AWS would count it at most.
    pub events: usize,
    /// The engine's own highest estimate of that, by which it moves a run to a new execution.
    pub estimated_events: usize,
    /// Billed, in all executions: each state and retry, and the start and end.
    pub transitions: usize,
    /// The largest input or output of a state.
    pub state_bytes: usize,
    /// The largest item now in the table.
    pub item_bytes: usize,
}

impl Deployment {
    /// Over all its executions, once they have ended.
    pub async fn footprint(&self) -> Footprint {
        let (sandbox, mut footprint) = (&self.sandbox, Footprint::default());
        let executions = eventually("the executions end", async || {
            let machine = json!({"stateMachineArn": sandbox.output("StateMachineArn")});
            let mut all = sandbox.all_pages("states", "AWSStepFunctions.ListExecutions", machine, "executions").await;
            all.retain(|execution| text(&execution["name"]).starts_with(&format!("{}_", self.name)));
            all.iter().all(|execution| execution["status"] != "RUNNING").then_some(all)
        });
        for execution in executions.await {
            let query = json!({"executionArn": execution["executionArn"], "maxResults": 1000});
            footprint.add(&sandbox.all_pages("states", "AWSStepFunctions.GetExecutionHistory", query, "events").await);
        }
        let table = json!({"TableName": sandbox.output("TableName")});
        let items = sandbox.all_pages("dynamodb", "DynamoDB_20120810.Scan", table, "Items").await;
        let ours = items.iter().filter(|item| text(&item["pk"]["S"]).contains(&self.name));
        Footprint { item_bytes: ours.map(item_bytes).max().unwrap_or(0), ..footprint }
    }
}

impl Footprint {
    fn add(&mut self, history: &[Value]) {
        let mut events = history.len();
        self.transitions += 2;
        for event in history {
            let details = event.as_object().into_iter().flatten().map(|(_, details)| details);
            let payloads = details.flat_map(|details| [&details["input"], &details["output"]]);
            self.state_bytes = payloads.map(|payload| text(payload).len()).fold(self.state_bytes, usize::max);

            let input: Value =
                serde_json::from_str(text(&event["stateEnteredEventDetails"]["input"])).unwrap_or_default();
            let list = |name: &str| input[name].as_array().into_iter().flatten();
            let estimate = input["tally"]["events"].as_u64().unwrap_or(0) as usize;
            self.estimated_events = self.estimated_events.max(estimate);
            let (unlogged, transitions) = match text(&event["type"]) {
                "TaskScheduled" => (UNLOGGED_EVENTS.0, 1),
                "MapStateEntered" => (UNLOGGED_EVENTS.1 + UNLOGGED_EVENTS.2 * list("work").count(), 1),
                // Its tries are counted above. An outcome with an error has been through a Pass state.
                "TaskStateEntered" => (0, list("outcomes").filter(|outcome| outcome["error"].is_string()).count()),
                kind => (0, usize::from(kind.ends_with("StateEntered"))),
            };
            events += unlogged;
            self.transitions += transitions;
        }
        self.events = self.events.max(events);
    }
}

impl Sandbox {
    async fn all_pages(&self, service: &str, target: &str, mut query: Value, field: &str) -> Vec<Value> {
        let mut all = Vec::new();
        loop {
            let page = self.call_json(service, target, query.clone()).await;
            all.extend(page[field].as_array().expect(field).iter().cloned());
            let markers = [("nextToken", "nextToken"), ("LastEvaluatedKey", "ExclusiveStartKey")];
            let Some((given, asked)) = markers.into_iter().find(|(given, _)| !page[given].is_null()) else {
                return all;
            };
            query[asked] = page[given].clone();
        }
    }
}

/// The size of an item in DynamoDB's JSON, whose attributes are strings and numbers.
pub fn item_bytes(item: &Value) -> usize {
    let attributes = item.as_object().into_iter().flatten();
    attributes.map(|(name, value)| name.len() + text(&value["S"]).len() + text(&value["N"]).len()).sum()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
