//! `status`, `runs`, `list` and `info`.

use serde::Deserialize;
use serde_json::Value;
use settle_core::{
    Kind,
    api::{DeploymentView, DriftCheck, RunView},
};

use crate::{
    args::{StatusArgs, Target},
    client::{Call, Client, Reply},
    failure::{Exit, Failure, Outcome},
    follow::{Follower, OnInterrupt},
    output::Output,
    render,
};

pub async fn status(args: &StatusArgs, target: &Target, output: &Output) -> Outcome {
    let client = Client::connect(target).await?;
    let name = &args.deployment.name;
    let id = match &args.run {
        Some(id) => id.clone(),
        None => latest_run(&client, name).await?,
    };
    let mut run: Reply<RunView> = client.send(&Call::run(name, &id)).await?;
    if args.follow {
        run = Follower::new(&client, OnInterrupt::Detach)?.follow(run).await?;
    }
    let mut deployment = None;
    if args.run.is_none() && !output.json {
        // An error is ignored, because a destroyed deployment still has runs to show.
        deployment = client.send::<DeploymentView>(&Call::get(&["deployments", name])).await.ok();
    }
    output.result(&run.json, |sheet| {
        render::status(sheet, &run.view, args.timeline);
        if let Some(deployment) = &deployment {
            let last_check = DriftCheck::deserialize(&deployment.json["lastDriftCheck"]).ok();
            render::deployment_notes(sheet, &deployment.view, last_check.as_ref());
        }
    })?;
    Ok(run.view.status.into())
}

pub async fn runs(name: &str, limit: usize, target: &Target, output: &Output) -> Outcome {
    let runs = Client::connect(target).await?.list(&["deployments", name, "runs"], limit).await?;
    output.result(&runs.json, |sheet| render::runs(sheet, name, &runs.view))?;
    Ok(Exit::Success)
}

pub async fn list(target: &Target, output: &Output) -> Outcome {
    let deployments = Client::connect(target).await?.list(&["deployments"], usize::MAX).await?;
    output.result(&deployments.json, |sheet| render::deployments(sheet, &deployments.view))?;
    Ok(Exit::Success)
}

pub async fn info(target: &Target, output: &Output) -> Outcome {
    let client = Client::connect(target).await?;
    let info: Reply<Value> = client.send(&Call::get(&["info"])).await?;
    output.result(&info.json, |sheet| render::info(sheet, &client.address(), &info.view))?;
    Ok(Exit::Success)
}

pub async fn latest_run(client: &Client, name: &str) -> Result<String, Failure> {
    let runs = client.list::<RunView>(&["deployments", name, "runs"], 1).await?;
    runs.view.into_iter().next().map(|run| run.id).ok_or_else(|| {
        Failure::refused(Kind::Invalid.fault(format!("{name} has no runs")).hint("`settle list` shows the deployments"))
    })
}
