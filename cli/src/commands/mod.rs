//! What each command does.

mod access;
mod change;
mod drift;
mod each;
mod history;
mod import;
mod inspect;
mod offline;
mod outputs;
mod plan;
mod reading;

use settle_core::Kind;

use crate::{
    args::{Command, PlanFormat, Target},
    failure::{Exit, Failure, Outcome},
    output::Output,
};

pub async fn dispatch(command: Command, target: &Target, output: &Output) -> Outcome {
    match command {
        Command::Init { file } => offline::init(&file, output),
        Command::Validate { spec, strictness } => access::validate(&spec, strictness, output),
        Command::Can(args) => access::can(&args, target, output).await,
        Command::Render(spec) => offline::render(&spec, output),
        Command::Import(command) => import::import(command, target, output).await,
        Command::Schema => offline::schema(output),
        Command::Completions { shell } => offline::completions(shell, output),

        Command::Plan(args) if output.json && args.format != PlanFormat::Text => {
            Err(Failure::refused(Kind::Invalid.fault("--json and --format cannot both be given")))
        }
        Command::Plan(args) => match &args.each.each {
            Some(targets) => each::plan(&args, targets, target, output).await,
            None => plan::plan(&args, target, output).await,
        },
        Command::Drift(args) => match &args.name {
            Some(name) if args.repair => change::repair(name, &args.approval, target, output).await,
            Some(name) => drift::one(name, target, output).await,
            None => drift::all(target, output).await,
        },
        Command::Outputs { deployment, path } => {
            outputs::outputs(&deployment.name, path.as_deref(), target, output).await
        }
        Command::Show { deployment, run } => history::show(&deployment.name, run.as_deref(), target, output).await,
        Command::Diff { deployment, from, to } => {
            history::diff(&deployment.name, &from, to.as_deref(), target, output).await
        }
        Command::Logs { deployment, run } => history::logs(&deployment.name, run, target, output).await,
        Command::Status(args) => inspect::status(&args, target, output).await,
        Command::Runs { deployment, limit } => inspect::runs(&deployment.name, limit as usize, target, output).await,
        Command::List => inspect::list(target, output).await,
        Command::Info => inspect::info(target, output).await,

        Command::Apply { spec, strictness, bake, approval, each } => match &each.each {
            Some(targets) => {
                let job = each::Job { spec: &spec, targets, parallel: each.parallel.into(), strictness, bake };
                each::apply(&job, &approval, target, output).await
            }
            None => change::apply(&spec, strictness, bake, &approval, target, output).await,
        },
        Command::Rollback { deployment, to, bake, approval } => {
            change::rollback(&deployment.name, to.as_deref(), bake, &approval, target, output).await
        }
        Command::Destroy { deployment, approval } => change::destroy(&deployment.name, &approval, target, output).await,
        Command::Retire { deployment, approval } => change::retire(&deployment.name, &approval, target, output).await,
        Command::Release { deployment, resources, force, submission } => {
            change::release(&deployment.name, &resources, force, &submission, target, output).await
        }
        Command::Cancel { deployment, run, no_wait } => {
            change::cancel(&deployment.name, run, no_wait, target, output).await
        }

        Command::Sandbox(command) => match settle_sandbox::run(command, output.json).await {
            Ok(()) => Ok(Exit::Success),
            Err(error) => Err(Failure::failed(Kind::Internal.fault(format!("{error:#}")))),
        },
    }
}
