use aws_sdk_cloudwatchlogs::Client;
use settle_core::{
    Time,
    ports::{AwsResult, LogEvent, LogPage, LogSearch, Logs},
};

use crate::{
    connection::{Connection, Patience},
    error::Raw,
};

pub struct LogsAdapter {
    client: Client,
    group: String,
}

impl LogsAdapter {
    pub fn new(connection: &Connection, group: &str) -> Self {
        Self { client: Client::new(&connection.config("CLOUDWATCH_LOGS", Patience::READ)), group: group.into() }
    }
}

#[async_trait::async_trait]
impl Logs for LogsAdapter {
    async fn search(&self, search: LogSearch<'_>) -> AwsResult<LogPage> {
        let request = (self.client.filter_log_events().log_group_name(&self.group))
            .filter_pattern(format!("\"{}\"", search.term))
            .start_time(search.from.0 as i64)
            .set_end_time(search.until.map(|until| until.0 as i64))
            .set_next_token(search.next_token.map(Into::into));
        let page = request.send().await.raw("logs:FilterLogEvents")?;
        let events = page.events.unwrap_or_default().into_iter().map(|event| LogEvent {
            time: Time(event.timestamp.unwrap_or_default().try_into().unwrap_or_default()),
            message: event.message.unwrap_or_default(),
        });
        Ok(LogPage { events: events.collect(), next_token: page.next_token })
    }
}
