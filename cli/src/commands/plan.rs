//! `plan`.

use settle_core::{Kind, api::PlanView};

use super::{access::refuse_findings, reading::read_to_the_end};
use crate::{
    args::{PlanArgs, PlanFormat, Target, deployment_name},
    check::check,
    client::{Call, CallWithArgs, Client, Reply},
    failure::{Exit, Failure, Outcome},
    output::Output,
    render,
};

pub async fn plan(args: &PlanArgs, target: &Target, output: &Output) -> Outcome {
    let (name, plan) = match (args.destroy, args.retire) {
        (true, _) => of_deployment(args, "destroy", target, output).await?,
        (_, true) => of_deployment(args, "retire", target, output).await?,
        _ => of_spec(args, target, output).await?,
    };
    match args.format {
        PlanFormat::Text => output.result(&plan.json, |sheet| render::plan(sheet, &name, &plan.view))?,
        PlanFormat::Markdown => output.verbatim(&render::markdown_plan(&name, &plan.view))?,
    }
    Ok(if args.detailed_exitcode && !plan.view.steps.is_empty() { Exit::Changes } else { Exit::Success })
}

async fn of_spec(args: &PlanArgs, target: &Target, output: &Output) -> Result<(String, Reply<PlanView>), Failure> {
    let checked = check(&args.spec, None)?;
    let client = Client::connect(target).await?;
    let name = client.name_of(&checked).await?;
    let call = Call::plan(&name).with_spec(&checked).with_bake(args.bake);
    let plan = read_to_the_end::<PlanView>(&client, &call, output).await;
    let plan = plan.map_err(|error| Failure::from(error).with_source(&checked.source))?;
    refuse_findings(args.strictness, &plan.view.warnings, &checked.source)?;
    Ok((name, plan))
}

async fn of_deployment(
    args: &PlanArgs,
    action: &str,
    target: &Target,
    output: &Output,
) -> Result<(String, Reply<PlanView>), Failure> {
    let name = deployment_name(&args.spec.file.to_string_lossy());
    let name = name.map_err(|why| Failure::refused(Kind::Invalid.fault(format!("--{action}: {why}"))))?;
    let call = Call::plan(&name).with_query("action", Some(action));
    let plan = read_to_the_end(&Client::connect(target).await?, &call, output).await?;
    Ok((name, plan))
}
