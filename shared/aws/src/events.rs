use aws_sdk_eventbridge::{Client, types::PutEventsRequestEntry};
use aws_types::request_id::RequestId;
use serde_json::Value;
use settle_core::{
    classify,
    ports::{AwsError, AwsResult, Events},
};

use crate::{
    connection::{Connection, Patience},
    error::Raw,
};

const ACTION: &str = "events:PutEvents";

pub struct EventsAdapter {
    client: Client,
    bus: String,
}

impl EventsAdapter {
    pub fn new(connection: &Connection, bus: &str) -> Self {
        // The SDK cannot see a failed entry, so `publish` does all the retrying.
        let once = Patience { attempts: 1, ..Patience::NOTIFY };
        Self { client: Client::new(&connection.config("EVENTBRIDGE", once)), bus: bus.into() }
    }

    async fn put(&self, entry: PutEventsRequestEntry) -> AwsResult<()> {
        let reply = self.client.put_events().entries(entry).send().await.raw(ACTION)?;
        let Some((code, entry)) = reply.entries().iter().find_map(|entry| Some((entry.error_code()?, entry))) else {
            return Ok(());
        };
        // The status that the code has when a whole call fails with it.
        let status = if code.starts_with("Internal") { 500 } else { 400 };
        let error = AwsError::new(ACTION, status, code, entry.error_message().unwrap_or_default());
        Err(AwsError { request_id: reply.request_id().map(Into::into), ..error })
    }
}

#[async_trait::async_trait]
impl Events for EventsAdapter {
    async fn publish(&self, detail_type: &str, detail: &Value) -> AwsResult<()> {
        let entry = (PutEventsRequestEntry::builder().event_bus_name(&self.bus).source("settle"))
            .detail_type(detail_type)
            .detail(detail.to_string())
            .build();
        let may_pass = |error: &AwsError| classify(error).may_pass();
        let outcome = Patience::NOTIFY.persist(|| self.put(entry.clone()), may_pass).await;
        outcome.unwrap_or_else(|| Err(AwsError::unanswered(ACTION, "timed out")))
    }
}
