use aws_sdk_cloudwatch::{
    Client,
    types::{AlarmType, HistoryItemType, StateValue},
};
use aws_smithy_types::DateTime;
use serde_json::Value;
use settle_core::{
    Time,
    ports::{AlarmView, Alarms, AwsResult},
};

use crate::{
    connection::{Connection, Patience},
    pages::all_pages,
    time::time_of,
};

/// Without this, CloudWatch leaves composite alarms out.
const BOTH_TYPES: [AlarmType; 2] = [AlarmType::MetricAlarm, AlarmType::CompositeAlarm];

pub struct AlarmsAdapter {
    client: Client,
}

impl AlarmsAdapter {
    pub fn new(connection: &Connection) -> Self {
        Self { client: Client::new(&connection.config("CLOUDWATCH", Patience::READ)) }
    }
}

#[async_trait::async_trait]
impl Alarms for AlarmsAdapter {
    async fn describe(&self, names: &[String]) -> AwsResult<Vec<AlarmView>> {
        let request =
            self.client.describe_alarms().set_alarm_names(Some(names.into())).set_alarm_types(Some(BOTH_TYPES.into()));
        Ok(all_pages!(request, "cloudwatch:DescribeAlarms", |page| {
            let metric = page
                .metric_alarms()
                .iter()
                .map(|it| view(it.alarm_name(), it.state_value(), it.state_reason(), it.state_updated_timestamp()));
            let composite = page
                .composite_alarms()
                .iter()
                .map(|it| view(it.alarm_name(), it.state_value(), it.state_reason(), it.state_updated_timestamp()));
            metric.chain(composite).collect::<Vec<_>>()
        }))
    }

    async fn has_fired_since(&self, name: &str, since: Time) -> AwsResult<bool> {
        let request = (self.client.describe_alarm_history().alarm_name(name))
            .set_alarm_types(Some(BOTH_TYPES.into()))
            .history_item_type(HistoryItemType::StateUpdate)
            .start_date(DateTime::from_millis(since.0 as i64));
        let items =
            all_pages!(request, "cloudwatch:DescribeAlarmHistory", |page| page.alarm_history_items.unwrap_or_default());
        Ok(items.iter().any(|item| {
            let data: Value = serde_json::from_str(item.history_data().unwrap_or_default()).unwrap_or_default();
            data["newState"]["stateValue"] == "ALARM"
        }))
    }
}

fn view(name: Option<&str>, state: Option<&StateValue>, reason: Option<&str>, updated: Option<&DateTime>) -> AlarmView {
    AlarmView {
        name: name.unwrap_or_default().into(),
        is_firing: state == Some(&StateValue::Alarm),
        reason: reason.unwrap_or_default().into(),
        state_updated_at: updated.map(time_of).unwrap_or_default(),
    }
}
