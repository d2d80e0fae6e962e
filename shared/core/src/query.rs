//! Questions that change nothing.

use serde_json::{Value, json};
use settle_spec::Spec;

use crate::{
    desk::{self, Order, find_run, unknown_deployment},
    engine,
    env::Env,
    model::{
        Action, Change, CoreResult, Deployment, DeploymentView, Holding, Inventory, Kind, MAX_PAGE, Observed, Page,
        Plan, PlanView, PlannedStep, Rejection, Run, RunView, Warning, digest,
    },
    observe::observe,
    planner,
    ports::Query,
    store::{self, DEPLOYMENTS, RUN_PREFIX, Record, Stored},
    toolkit::{Goal, Refusal, Scene},
};

pub async fn preview(env: &Env, name: &str, order: &Order) -> Result<PlanView, Rejection> {
    desk::check(env, name, order)?;
    let (deployment, spec) = match order {
        Order::Apply(spec) => (Deployment::load(env, name).await?, &**spec),
        Order::Destroy | Order::Retire | Order::Release { .. } => (find_deployment(env, name).await?, &Spec::default()),
    };
    let inventory = deployment.read_inventory(env).await?;
    match plan_now(env, name, &deployment, &inventory, order.action(), spec).await? {
        (_, Some(refusal)) => Err(refusal.fault().into()),
        (plan, None) => Ok(with_run_under_way(plan.view(), &deployment)),
    }
}

pub async fn drift(env: &Env, name: &str) -> Result<PlanView, Rejection> {
    let deployment = find_deployment(env, name).await?;
    let inventory = deployment.read_inventory(env).await?;
    Ok(with_run_under_way(drift_report(env, name, &deployment, &inventory).await?.0, &deployment))
}

/// The plan for the committed spec, without the retirement of what is no longer live. The second value says whether an
/// apply could repair the drift.
pub(crate) async fn drift_report(
    env: &Env,
    name: &str,
    deployment: &Deployment,
    inventory: &Inventory,
) -> CoreResult<(PlanView, bool)> {
    let Some(spec) = &inventory.spec else { return Ok((Plan::default().view(), true)) };
    let holdings = inventory.holdings.iter().filter(|holding| holding.is_live()).cloned().collect();
    let live = Inventory { spec: Some(spec.clone()), previous_spec: None, holdings };
    let (plan, refusal) = plan_now(env, name, deployment, &live, Action::Apply, spec).await?;
    let mut report = plan.view();
    let problems = refusal.iter().flat_map(|refusal| &refusal.problems).map(|problem| PlannedStep {
        resource: problem.path.clone(),
        action: Change::Check,
        summary: problem.message.clone(),
        before: Value::Null,
        after: Value::Null,
        reason: format!("an apply would be refused. {}", problem.hint.as_deref().unwrap_or_default()),
    });
    report.steps.splice(0..0, problems);
    Ok((report, refusal.is_none()))
}

async fn plan_now(
    env: &Env,
    name: &str,
    deployment: &Deployment,
    inventory: &Inventory,
    action: Action,
    spec: &Spec,
) -> CoreResult<(Plan, Option<Refusal>)> {
    let goal = Goal::new(action, deployment.stack.is_some());
    let scene = Scene::new(env, name, deployment, goal, spec, inventory);
    let mut observed = Observed::default();
    observe(env, &scene, &mut observed).await?;
    Ok(planner::plan(&scene, &observed))
}

fn with_run_under_way(mut view: PlanView, deployment: &Deployment) -> PlanView {
    if let Some(run) = &deployment.holder {
        let message = format!("run {run} is under way, and this does not account for it");
        view.warnings.push(Warning { resource: "deployment".into(), message });
    }
    view
}

pub async fn deployment(env: &Env, name: &str) -> Result<DeploymentView, Rejection> {
    let deployment = find_deployment(env, name).await?;
    let inventory = deployment.read_inventory(env).await?;
    let latest_run = match latest_run(env, &deployment).await? {
        Some(run) => Some(engine::view(env, &run).await?),
        None => None,
    };
    Ok(DeploymentView {
        spec: inventory.spec.clone().map_or(Value::Null, without_user_data),
        outputs: inventory.outputs(),
        retiring: inventory.holdings.iter().filter(|holding| !holding.is_live()).map(Holding::describe).collect(),
        ..summary(&deployment, latest_run)
    })
}

pub async fn deployments(env: &Env, next_token: Option<&str>, limit: usize) -> Result<Page<DeploymentView>, Rejection> {
    let page = page::<Deployment>(env, DEPLOYMENTS, "", next_token, limit, false).await?;
    let views = page.items.iter().filter(|deployment| !deployment.gone).map(|deployment| async move {
        let run = latest_run(env, deployment).await?;
        CoreResult::Ok(summary(deployment, run.map(|run| brief(&run))))
    });
    let views: Vec<_> = views.collect();
    Ok(Page { items: futures::future::try_join_all(views).await?, next_token: page.next_token })
}

pub async fn runs(env: &Env, name: &str, next_token: Option<&str>, limit: usize) -> Result<Page<RunView>, Rejection> {
    find_deployment(env, name).await?;
    let page = page::<Run>(env, &store::deployment_partition(name), RUN_PREFIX, next_token, limit, true).await?;
    Ok(Page { items: page.items.iter().map(|run| brief(run)).collect(), next_token: page.next_token })
}

pub async fn run(env: &Env, name: &str, id: &str) -> Result<RunView, Rejection> {
    Ok(engine::view(env, &*find_run(env, name, id).await?).await?)
}

pub fn info(env: &Env) -> Value {
    let installation = &env.installation;
    let mut limits = settle_spec::limits::all();
    limits["maxConcurrentRuns"] = installation.max_concurrent_runs.into();
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "installation": installation.name,
        "account": installation.account,
        "paused": installation.paused,
        "guardrails": installation.guardrails,
        "limits": limits,
    })
}

async fn page<T: Record>(
    env: &Env,
    partition: &str,
    prefix: &str,
    next_token: Option<&str>,
    limit: usize,
    descending: bool,
) -> Result<Page<Stored<T>>, Rejection> {
    if next_token.is_some_and(|token| settle_spec::check_name(token).is_err()) {
        return Err(Kind::Invalid.fault("nextToken is not one that this API gave").into());
    }
    let (limit, after) = (limit.clamp(1, MAX_PAGE), next_token.map(|token| format!("{prefix}{token}")));
    let query = Query { partition, prefix, after: after.as_deref(), descending, limit: limit + 1 };
    let mut items = store::query::<T>(env, &query).await?;
    let next_token = (items.len() > limit).then(|| items[limit - 1].key.sort[prefix.len()..].to_owned());
    items.truncate(limit);
    Ok(Page { items, next_token })
}

/// A run as a list shows it. A list must fit in one reply, however large its runs are.
fn brief(run: &Run) -> RunView {
    let mut view = RunView { outputs: Default::default(), warnings: Vec::new(), ..run.into() };
    if let Some(fault) = &mut view.error {
        fault.problems.clear();
        fault.remaining.truncate(10);
    }
    view
}

fn summary(deployment: &Stored<Deployment>, latest_run: Option<RunView>) -> DeploymentView {
    DeploymentView {
        name: deployment.key.sort.clone(),
        spec: Value::Null,
        outputs: Default::default(),
        retiring: Vec::new(),
        stack_id: deployment.stack.as_ref().map(|owner| owner.stack_id.clone()),
        latest_run,
    }
}

fn without_user_data(mut spec: Spec) -> Value {
    for text in spec.instances.values_mut().filter_map(|group| group.user_data.as_mut()) {
        *text = format!("(not shown; sha256:{})", digest(text, 16));
    }
    spec.to_document()
}

async fn latest_run(env: &Env, deployment: &Stored<Deployment>) -> CoreResult<Option<Stored<Run>>> {
    let Some(id) = &deployment.latest_run else { return Ok(None) };
    store::get(env, &Run::key(&deployment.key.sort, id)).await
}

async fn find_deployment(env: &Env, name: &str) -> Result<Stored<Deployment>, Rejection> {
    settle_spec::check_name(name).map_err(|problem| vec![problem])?;
    Some(Deployment::load(env, name).await?).filter(Stored::exists).ok_or_else(|| unknown_deployment(name))
}
