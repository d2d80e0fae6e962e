//! `drift`, for one deployment or for all.

use futures::{StreamExt, stream};
use serde_json::json;
use settle_core::api::{DeploymentView, PlanView};

use super::reading::read_to_the_end;
use crate::{
    args::Target,
    client::{Call, CallError, Client, Reply},
    failure::{Exit, Outcome},
    output::Output,
    render::{self, Tone, count},
};

/// The checks share IAM's rate limits.
const CONCURRENT_CHECKS: usize = 3;

pub async fn one(name: &str, target: &Target, output: &Output) -> Outcome {
    let report = check(&Client::connect(target).await?, name, output).await?;
    output.result(&report.json, |sheet| render::drift(sheet, name, &report.view))?;
    Ok(if report.view.steps.is_empty() { Exit::Success } else { Exit::Changes })
}

/// A deployment that cannot be checked is reported, and holds up no other.
pub async fn all(target: &Target, output: &Output) -> Outcome {
    let client = Client::connect(target).await?;
    let deployments = client.list::<DeploymentView>(&["deployments"], usize::MAX).await?.view;
    let checks = deployments.iter().map(async |it| (&it.name, check(&client, &it.name, output).await));
    let reports: Vec<_> = stream::iter(checks).buffered(CONCURRENT_CHECKS).collect().await;

    let item = |(name, report): &(&String, Result<Reply<PlanView>, CallError>)| {
        let mut item = report.as_ref().map_or_else(|error| json!({"error": error.fault}), |report| report.json.clone());
        item["name"] = json!(name);
        item
    };
    let drifted =
        reports.iter().filter(|(_, report)| report.as_ref().is_ok_and(|it| !it.view.steps.is_empty())).count();
    let failed = reports.iter().filter(|(_, report)| report.is_err()).count();
    output.result(&json!({"items": reports.iter().map(item).collect::<Vec<_>>()}), |sheet| {
        for (name, report) in &reports {
            match report {
                Ok(report) => render::drift(sheet, name, &report.view),
                Err(error) => {
                    sheet.line(0, [Tone::Bad.of(format!("{name} could not be checked."))]);
                    render::fault(sheet, &error.fault, None);
                }
            }
            sheet.gap();
        }
        let totals = format!("{}: {drifted} drifted, {failed} not checked.", count(reports.len(), "deployment"));
        sheet.line(0, [Tone::Strong.of(totals)]);
    })?;
    Ok(match (drifted, failed) {
        (0, 0) => Exit::Success,
        (0, _) => Exit::Failed,
        _ => Exit::Changes,
    })
}

async fn check(client: &Client, name: &str, output: &Output) -> Result<Reply<PlanView>, CallError> {
    read_to_the_end(client, &Call::get(&["deployments", name, "drift"]), output).await
}
