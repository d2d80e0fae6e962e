use crate::model::{AlarmView, AwsResult, LogPage, LogSearch, Time};

#[async_trait::async_trait]
pub trait Alarms: Send + Sync {
    /// DescribeAlarms, for up to 100 names. One that does not exist is left out.
    async fn describe(&self, names: &[String]) -> AwsResult<Vec<AlarmView>>;
    /// DescribeAlarmHistory: whether it has gone into `ALARM` at this time or later.
    async fn has_fired_since(&self, name: &str, since: Time) -> AwsResult<bool>;
}

#[async_trait::async_trait]
pub trait Logs: Send + Sync {
    /// One page of FilterLogEvents on the log group of the installation's functions.
    async fn search(&self, search: LogSearch<'_>) -> AwsResult<LogPage>;
}
