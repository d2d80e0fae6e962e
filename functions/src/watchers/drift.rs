use serde::Deserialize;
use serde_json::{Value, json};
use settle_core::drift;

use super::cloudtrail;
use crate::runtime::{Failure, Function, Reply, parse};

pub fn handle<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move {
        let env = &function.env;
        match parse(event).map_err(Failure::unreadable)? {
            Event { schedule: Some(Schedule::All), .. } => drift::on_schedule(env).await,
            Event { schedule: Some(Schedule::Due), .. } => drift::check_due(env).await,
            Event { detail: Some(call), .. } => match &cloudtrail::subjects(&call, &function.settings.own_roles)[..] {
                [] => Ok(()),
                subjects => {
                    tracing::info!(call = call["eventName"].as_str(), ?subjects, "changed by somebody else");
                    drift::on_change(env, subjects).await
                }
            },
            Event { .. } => return Err(Failure::unreadable("it has neither `schedule` nor `detail`".into())),
        }
        .map_err(Failure::unhandled)?;
        Ok(json!({}))
    })
}

/// The input of one of the template's schedules, or an API call as CloudTrail recorded it.
#[derive(Deserialize)]
struct Event {
    schedule: Option<Schedule>,
    detail: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Schedule {
    All,
    Due,
}
