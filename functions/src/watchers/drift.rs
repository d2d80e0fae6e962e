//! Checks deployments for drift, on a schedule or when CloudTrail reports a change.

use serde::Deserialize;
use serde_json::{Value, json};
use settle_core::drift;

use super::cloudtrail;
use crate::runtime::{Failure, Function, Reply, parse};

pub fn handle<'a>(function: &'a Function, event: &'a str) -> Reply<'a> {
    Box::pin(async move {
        let env = &function.env;
        let event: Event = parse(event).map_err(Failure::unreadable)?;
        match (&event.schedule, &event.detail) {
            (Some(Schedule::All), _) => drift::on_schedule(env).await.map_err(Failure::unhandled)?,
            (Some(Schedule::Due), _) => drift::check_due(env).await.map_err(Failure::unhandled)?,
            (None, Some(call)) => on_api_call(function, &event, call).await?,
            (None, None) => return Err(Failure::unreadable("it has neither `schedule` nor `detail`".into())),
        }
        Ok(json!({}))
    })
}

async fn on_api_call(function: &Function, event: &Event, call: &Value) -> Result<(), Failure> {
    // A function's counterpart in a member has the same path as its own role.
    let (home, account) = (&function.env.installation.account.id, event.account.as_deref());
    let own_roles = function.settings.own_roles.replacen(home, account.unwrap_or(home), 1);
    let subjects = cloudtrail::subjects(call, &own_roles);
    if subjects.is_empty() {
        return Ok(());
    }
    tracing::info!(call = call["eventName"].as_str(), ?subjects, "changed by somebody else");
    drift::on_change_in(&function.env, account, event.region.as_deref(), &subjects).await.map_err(Failure::unhandled)
}

/// The input of one of the template's schedules, or an API call as CloudTrail recorded it.
#[derive(Deserialize)]
struct Event {
    schedule: Option<Schedule>,
    detail: Option<Value>,
    /// EventBridge keeps these two when it forwards an event.
    account: Option<String>,
    region: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Schedule {
    All,
    Due,
}
