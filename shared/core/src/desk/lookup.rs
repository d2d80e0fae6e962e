//! Finds what a request names, if its caller may see that.

use crate::{
    env::Env,
    model::{Deployment, Kind, Reason, Rejection, Run},
    scopes,
    store::{self, Stored},
};

pub(crate) async fn find_run(env: &Env, name: &str, id: &str) -> Result<Stored<Run>, Rejection> {
    settle_spec::check_name(name).map_err(|problem| vec![problem])?;
    let run = if settle_spec::check_name(id).is_ok() { store::get(env, &Run::key(name, id)).await? } else { None };
    let run: Stored<Run> = run.ok_or_else(|| Rejection {
        reason: Reason::NotFound,
        fault: Kind::Invalid
            .fault(format!("{name} has no run {id:?}"))
            .hint(format!("`settle runs {name}` lists them.")),
    })?;
    scopes::authorize(env, &run.scope).await?;
    Ok(run)
}

pub(crate) async fn find_deployment(env: &Env, name: &str) -> Result<Stored<Deployment>, Rejection> {
    settle_spec::check_name(name).map_err(|problem| vec![problem])?;
    let deployment =
        Some(Deployment::load(env, name).await?).filter(Stored::exists).ok_or_else(|| unknown_deployment(name))?;
    scopes::authorize(env, &deployment.scope).await?;
    Ok(deployment)
}

pub(super) fn unknown_deployment(name: &str) -> Rejection {
    let fault = Kind::Invalid.fault(format!("there is no deployment {name}")).hint("`settle list` shows them all.");
    Rejection { reason: Reason::NotFound, fault }
}
