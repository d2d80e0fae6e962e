//! A deployment's specs: the committed one, and that of each run for as long as the run is listed.

use std::collections::BTreeSet;

use settle_spec::Spec;

pub use crate::model::Revision;
use crate::{
    desk::{find_deployment, find_run},
    env::Env,
    model::{Action, Error, Kind, MAX_PAGE, Rejection, Run},
    ports::Query,
    store::{self, RUN_PREFIX},
};

pub(crate) struct StoredSpec {
    /// `None` for the committed spec, which outlives its run.
    pub run: Option<Run>,
    pub spec: Spec,
}

/// The spec, with its user data, to apply again.
pub async fn spec_to_apply(env: &Env, name: &str, revision: &Revision) -> Result<Spec, Rejection> {
    let StoredSpec { run, spec } = find(env, name, revision).await?;
    if let Some(run) = run.filter(|run| run.progress.committed_at.is_none()) {
        let fault =
            Kind::Invalid.fault(format!("run {} has not committed its spec, so there is no going back to it", run.id));
        return Err(fault.hint(format!("`settle runs {name}` shows which runs succeeded.")).into());
    }
    // Its lines are those of a file that the caller does not have at hand.
    Ok(Spec { source: Default::default(), ..spec })
}

pub(crate) async fn find(env: &Env, name: &str, revision: &Revision) -> Result<StoredSpec, Rejection> {
    match revision {
        Revision::OfRun(id) => of_run(env, find_run(env, name, id).await?.value).await,
        Revision::Previous => previous(env, name).await,
        Revision::Committed => {
            let fault = || Kind::Invalid.fault(format!("{name} has no spec: none was committed, or it was destroyed"));
            Ok(StoredSpec { run: None, spec: committed(env, name).await?.ok_or_else(fault)? })
        }
    }
}

async fn committed(env: &Env, name: &str) -> Result<Option<Spec>, Rejection> {
    Ok(find_deployment(env, name).await?.read_inventory(env).await?.spec.clone())
}

async fn of_run(env: &Env, run: Run) -> Result<StoredSpec, Rejection> {
    if run.action != Action::Apply {
        return Err(Kind::Invalid.fault(format!("run {} is not an apply, so it has no spec", run.id)).into());
    }
    match run.read_spec(env).await {
        Ok(spec) if run.spec.is_some() => Ok(StoredSpec { run: Some(run), spec }),
        // This error stands for any blob that is gone.
        Ok(_) | Err(Error::InventoryReplaced) => {
            let fault = Kind::Invalid.fault(format!("the spec of run {} is no longer kept", run.id));
            Err(fault.hint("Apply it from your own copy.").into())
        }
        Err(error) => Err(error.into()),
    }
}

async fn previous(env: &Env, name: &str) -> Result<StoredSpec, Rejection> {
    let deployment = find_deployment(env, name).await?;
    let mut committed = deployment.read_inventory(env).await?.spec.clone();
    let (partition, mut after) = (store::deployment_partition(name), None);
    // A pipeline may have applied one spec a thousand times, and that is read once.
    let mut seen = BTreeSet::new();
    loop {
        let query = Query {
            partition: &partition,
            prefix: RUN_PREFIX,
            after: after.as_deref(),
            descending: true,
            limit: MAX_PAGE,
        };
        let runs = store::readable::<Run>(env, &query).await?;
        let Some(last) = runs.last() else {
            let fault = Kind::Invalid.fault(format!("no earlier spec of {name} is kept"));
            return Err(fault.hint("A spec is kept for as long as its run is listed, which is 83 days.").into());
        };
        after = Some(last.key.sort.clone());
        let has_applied_here = |run: &Run| {
            run.action == Action::Apply && run.progress.committed_at.is_some() && run.scope == deployment.scope
        };
        for run in runs.into_iter().filter(|run| has_applied_here(run)) {
            let is_over = run.status().is_final();
            if seen.insert(run.spec.as_ref().map(|blob| blob.content_digest().to_owned())) {
                let found = of_run(env, run.value).await?;
                if !is_over {
                    // The inventory gets this spec only when the run ends.
                    committed = Some(found.spec);
                } else if Some(&found.spec) != committed.as_ref() {
                    return Ok(found);
                }
            }
        }
    }
}
