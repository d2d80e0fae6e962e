//! What the functions logged for one run.

use std::collections::BTreeMap;

use serde_json::Value;
use settle_spec::Seconds;

use crate::{
    desk::find_run,
    env::Env,
    model::{Error, LogLine, LogSearch, Page, Rejection, Run, Time},
};

/// The door logs before the run is stored, and the announcement comes after it has ended.
const MARGIN: Seconds = 300;

pub async fn logs(env: &Env, name: &str, id: &str, next_token: Option<&str>) -> Result<Page<LogLine>, Rejection> {
    let run = find_run(env, name, id).await?;
    let from = Time(run.requested_at.0.saturating_sub(u64::from(MARGIN) * 1000));
    let until = run.progress.ended_at.map(|end| end.plus(MARGIN));
    let page = env.logs().search(LogSearch { term: &run.id, from, until, next_token }).await.map_err(Error::from)?;
    let lines = page.events.iter().flat_map(|event| event.message.lines().map(|line| (event.time, line)));
    let mut items: Vec<_> = lines.filter_map(|(time, line)| line_of(&run, time, line)).collect();
    items.sort_by_key(|line| line.time);
    Ok(Page { items, next_token: page.next_token })
}

/// `None` for a line of another run that only mentions this one. The caller may have no right to see that.
fn line_of(run: &Run, event_time: Time, line: &str) -> Option<LogLine> {
    let mut fields: BTreeMap<String, Value> = serde_json::from_str(line).ok()?;
    if let Some(Value::Object(span)) = fields.remove("span") {
        for (name, value) in span.into_iter().filter(|(name, _)| name != "name") {
            fields.entry(name).or_insert(value);
        }
    }
    let mut take = |name: &str| Some(fields.remove(name)?.as_str()?.to_owned());
    if take("run")? != run.id || take("deployment").is_some_and(|name| name != run.deployment) {
        return None;
    }
    let time = take("timestamp").and_then(|text| text.try_into().ok()).unwrap_or(event_time);
    let (level, function, message) = (take("level")?, take("function"), take("message").unwrap_or_default());
    Some(LogLine { time, level, function, message, fields })
}
