//! The installation's event bus.

use aws_sdk_eventbridge::types::{PutEventsRequestEntry, Target};
use serde_json::{Value, json};
use settle_e2e::{ACCOUNT, Deployment, REGION, Sandbox, eventually};

use super::text;

/// Gives the event's id. Its source is `shop.ci`.
pub async fn put_event(sandbox: &Sandbox, detail_type: &str, detail: &Value) -> String {
    let entry = PutEventsRequestEntry::builder().event_bus_name(sandbox.output("EventBusName")).source("shop.ci");
    let entry = entry.detail_type(detail_type).detail(detail.to_string()).build();
    let sent = sandbox.direct.events.put_events().entries(entry).send().await.expect("an event");
    sent.entries()[0].event_id().expect("an accepted event").to_owned()
}

/// Takes some of the messages that wait in a queue.
pub async fn receive(sandbox: &Sandbox, queue: &str) -> Vec<Value> {
    let query = json!({"QueueUrl": queue, "MaxNumberOfMessages": 10, "VisibilityTimeout": 3600});
    let page = sandbox.call_json("sqs", "AmazonSQS.ReceiveMessage", query).await;
    let messages = page["Messages"].as_array().into_iter().flatten();
    messages.map(|message| serde_json::from_str(text(&message["Body"])).expect("JSON")).collect()
}

/// Subscribes, as a user would, to what settle publishes about a deployment and its children.
pub struct Listener {
    sandbox: Sandbox,
    queue: String,
    unread: Vec<Value>,
    heard: Vec<Value>,
}

impl Listener {
    pub async fn new(Deployment { name, sandbox, .. }: &Deployment) -> Self {
        let queue = sandbox.call_json("sqs", "AmazonSQS.CreateQueue", json!({"QueueName": name})).await;
        let (events, bus) = (&sandbox.direct.events, sandbox.output("EventBusName"));
        let pattern = json!({"source": ["settle"], "detail": {"deployment": [{"prefix": name}]}});
        let rule = events.put_rule().event_bus_name(bus).name(name).event_pattern(pattern.to_string());
        rule.send().await.expect("a rule");
        let target = Target::builder().id("queue").arn(format!("arn:aws:sqs:{REGION}:{ACCOUNT}:{name}")).build();
        let targets = events.put_targets().event_bus_name(bus).rule(name).targets(target.expect("a target"));
        targets.send().await.expect("a target");
        Self { sandbox: sandbox.clone(), queue: text(&queue["QueueUrl"]).into(), unread: Vec::new(), heard: Vec::new() }
    }

    /// The detail of the next event, which must be of this type. Repeats are skipped, since settle may publish twice.
    pub async fn next(&mut self, detail_type: &str) -> Value {
        self.unread.retain(|event| !self.heard.contains(&event["detail"]));
        while self.unread.is_empty() {
            let some = async || Some(receive(&self.sandbox, &self.queue).await).filter(|events| !events.is_empty());
            self.unread = eventually(&format!("{detail_type} is published"), some).await;
            self.unread.retain(|event| !self.heard.contains(&event["detail"]));
        }
        let event = self.unread.remove(0);
        assert_eq!(event["detail-type"], detail_type, "{event}");
        self.heard.push(event["detail"].clone());
        event["detail"].clone()
    }

    pub async fn success(&mut self) -> Value {
        let run = self.next("Run Finished").await;
        assert_eq!(run["status"], "succeeded", "{run}");
        run
    }
}
