//! `show`, `diff` and `logs`: what earlier runs applied and did.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use settle_core::api::{LogLine, Page, SpecView};
use settle_spec::Section;

use super::inspect::latest_run;
use crate::{
    args::Target,
    client::{Call, Client, Reply},
    failure::{Exit, Failure, Outcome},
    output::Output,
    render::{self, SpecChange, Tone},
};

pub async fn show(name: &str, run: Option<&str>, target: &Target, output: &Output) -> Outcome {
    output.verbatim(&render::json(&spec_of(&Client::connect(target).await?, name, run).await?.spec))?;
    Ok(Exit::Success)
}

pub async fn diff(name: &str, from: &str, to: Option<&str>, target: &Target, output: &Output) -> Outcome {
    let client = Client::connect(target).await?;
    let (old, new) = (spec_of(&client, name, Some(from)).await?, spec_of(&client, name, to).await?);
    let (before, after) = (parts_of(&old.spec), parts_of(&new.spec));
    let resources: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |resource: &String| {
        let part = |parts: &BTreeMap<String, &Value>| parts.get(resource).copied().cloned().unwrap_or_default();
        SpecChange { resource: resource.clone(), before: part(&before), after: part(&after) }
    };
    let changes: Vec<_> = resources.into_iter().map(change).filter(|change| change.before != change.after).collect();
    let result = json!({"from": old.run, "to": new.run, "changes": changes});
    output.result(&result, |sheet| render::spec_diff(sheet, &changes))?;
    Ok(Exit::Success)
}

pub async fn logs(name: &str, run: Option<String>, target: &Target, output: &Output) -> Outcome {
    let client = Client::connect(target).await?;
    let id = match run {
        Some(id) => id,
        None => latest_run(&client, name).await?,
    };
    let (mut lines, mut token) = (Vec::new(), None);
    loop {
        let call = Call::get(&["deployments", name, "runs", &id, "logs"]).with_query("nextToken", token.as_deref());
        let page: Reply<Page<LogLine>> = client.send(&call).await?;
        lines.extend(page.view.items);
        token = page.view.next_token;
        if token.is_none() {
            break;
        }
    }
    lines.sort_by_key(|line| line.time);
    if lines.is_empty() {
        let note = format!("No lines for run {id}. They take some seconds to arrive, and go after LogRetentionDays.");
        output.message(|sheet| sheet.line(0, [Tone::Faint.of(note)]));
    }
    output.result(&json!({"run": id, "items": lines}), |sheet| render::logs(sheet, &lines))?;
    Ok(Exit::Success)
}

/// `run` is a run's id or `previous`. Without one, this is the committed spec.
pub async fn spec_of(client: &Client, name: &str, run: Option<&str>) -> Result<SpecView, Failure> {
    Ok(client.send(&Call::get(&["deployments", name, "spec"]).with_query("run", run)).await?.view)
}

/// Each entry by its address, and `options` and `tags`.
fn parts_of(spec: &Value) -> BTreeMap<String, &Value> {
    let entries = |section: Section| {
        let entries = spec[section.as_str()].as_object().into_iter().flatten();
        entries.map(move |(key, entry)| (section.at(key).to_string(), entry))
    };
    Section::ALL
        .into_iter()
        .flat_map(entries)
        .chain(["options", "tags"].map(|name| (name.into(), &spec[name])))
        .collect()
}
