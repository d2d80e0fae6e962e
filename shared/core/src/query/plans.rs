//! Previews and drift reports. If one invocation cannot read all that they need, the next goes on from there.

use serde_json::Value;
use settle_access::{Answer, Question};
use settle_spec::Spec;

use crate::{
    access,
    desk::{self, ApplyOptions, Order, find_deployment},
    env::Env,
    model::{
        Action, Change, CoreResult, Deployment, Inventory, Plan, PlanView, PlannedStep, Rejection, Time, Warning,
        digest,
    },
    observe::observe,
    planner, scopes,
    store::{KeptReads, Lifetime, Stored},
    toolkit::{Goal, Purpose, Scene},
};

/// A caller who is still there asks again at once, and wants to know how things are now.
const FOR_A_CALLER: Lifetime = Lifetime { in_all: 900, when_idle: 60 };

pub(crate) struct DriftReport {
    pub view: PlanView,
    /// Whether an apply could repair the drift.
    pub is_repairable: bool,
    /// It may not show a change that came after this time.
    pub read_from: Time,
}

pub async fn preview(env: &Env, name: &str, order: &Order) -> Result<PlanView, Rejection> {
    preview_with(env, name, order, &ApplyOptions::default()).await
}

pub async fn preview_with(env: &Env, name: &str, order: &Order, options: &ApplyOptions) -> Result<PlanView, Rejection> {
    desk::check(env, name, order)?;
    let (deployment, spec) = match order {
        Order::Apply(spec) => (Deployment::load(env, name).await?, &**spec),
        Order::Destroy | Order::Retire | Order::Release { .. } => (find_deployment(env, name).await?, &Spec::default()),
    };
    let env = &enter(env, order, &deployment).await?;
    let (inventory, moves) = planner::follow_moves(spec, deployment.read_inventory(env).await?);
    let scene = Scene {
        moves: &moves,
        skips_bake: options.skips_bake(),
        hold: options.hold.unwrap_or(inventory.hold),
        ..scene_for(Purpose::Preview, env, &deployment, &inventory, order.action(), spec)
    };
    match planner::plan(&scene, &read_all(env, &scene, &deployment, FOR_A_CALLER).await?.observed) {
        (_, Some(refusal)) => Err(scopes::in_scope(env, refusal.fault()).into()),
        (plan, None) => {
            let mut view = with_run_under_way(plan.view(env.account()), &deployment);
            if let Order::Apply(spec) = order {
                let next = Inventory { spec: Some(Spec::clone(spec)), holdings: plan.holdings, ..Inventory::default() };
                view.outputs = Some(next.outputs());
            }
            if plan.needs_fresher_reads {
                let message = "an adoption was just undone, and IAM may not show that yet. A run waits for it";
                view.warnings.push(Warning::new("deployment", message));
            }
            Ok(view)
        }
    }
}

/// Whether the role with this key may do something once the spec is applied. A plan that is refused still tells.
pub async fn can(env: &Env, name: &str, spec: &Spec, role: &str, question: &Question) -> Result<Answer, Rejection> {
    let order = Order::Apply(Box::new(spec.clone()));
    desk::check(env, name, &order)?;
    question.check(spec, role).map_err(|problem| vec![problem])?;
    let deployment = Deployment::load(env, name).await?;
    let env = &enter(env, &order, &deployment).await?;
    let (inventory, _) = planner::follow_moves(spec, deployment.read_inventory(env).await?);
    let scene = scene_for(Purpose::Question, env, &deployment, &inventory, Action::Apply, spec);
    let observed = read_all(env, &scene, &deployment, FOR_A_CALLER).await?.observed;
    let (plan, _) = planner::plan(&scene, &observed);
    Ok(access::answer(&scene, &observed, &plan.holdings, role, question))
}

pub async fn drift(env: &Env, name: &str) -> Result<PlanView, Rejection> {
    let deployment = find_deployment(env, name).await?;
    let inventory = deployment.read_inventory(env).await?;
    Ok(with_run_under_way(drift_report(env, &deployment, &inventory, FOR_A_CALLER).await?.view, &deployment))
}

/// The plan for the committed spec, without the retirement of what is no longer live.
pub(crate) async fn drift_report(
    env: &Env,
    deployment: &Stored<Deployment>,
    inventory: &Inventory,
    lifetime: Lifetime,
) -> CoreResult<DriftReport> {
    let Some(spec) = &inventory.spec else {
        let view = Plan::default().view(&deployment.scope.account(&env.installation.account));
        return Ok(DriftReport { view, is_repairable: true, read_from: env.now() });
    };
    let env = &scopes::enter_to_plan(env, &deployment.scope, &format!("drift-{}", deployment.key.sort)).await?;
    let holdings = inventory.holdings.iter().filter(|holding| holding.is_live()).cloned().collect();
    let live = Inventory { spec: Some(spec.clone()), holdings, hold: inventory.hold, ..Inventory::default() };
    let scene = scene_for(Purpose::Drift, env, deployment, &live, Action::Apply, spec);
    let reads = read_all(env, &scene, deployment, lifetime).await?;
    let (plan, refusal) = planner::plan(&scene, &reads.observed);
    let mut view = plan.view(env.account());
    let problems = refusal.iter().flat_map(|refusal| &refusal.problems).map(|problem| PlannedStep {
        resource: problem.path.clone(),
        action: Change::Check,
        summary: problem.message.clone(),
        before: Value::Null,
        after: Value::Null,
        reason: format!("an apply would be refused. {}", problem.hint.as_deref().unwrap_or_default()),
    });
    view.steps.splice(0..0, problems);
    Ok(DriftReport { view, is_repairable: refusal.is_none(), read_from: reads.began_at })
}

/// Enters the account and region in which the order would take effect.
async fn enter(env: &Env, order: &Order, deployment: &Stored<Deployment>) -> Result<Env, Rejection> {
    let scope = desk::scope_of(env, order, deployment).await?;
    if let Order::Release { .. } = order {
        return Ok(env.keyed_to(&scope));
    }
    let env = scopes::enter_to_plan(env, &scope, &format!("plan-{}", deployment.key.sort)).await?;
    if let (Order::Apply(spec), Some(_)) = (order, &scope.member) {
        scopes::check_guardrails(&env, spec)?;
    }
    Ok(env)
}

fn scene_for<'a>(
    purpose: Purpose,
    env: &'a Env,
    deployment: &'a Stored<Deployment>,
    inventory: &'a Inventory,
    action: Action,
    spec: &'a Spec,
) -> Scene<'a> {
    let goal = Goal::new(action, deployment.stack.is_some());
    Scene { purpose, ..Scene::new(env, &deployment.key.sort, deployment, goal, spec, inventory) }
}

/// Makes the reads for a plan, beginning with those that an earlier invocation has kept.
async fn read_all(env: &Env, scene: &Scene<'_>, deployment: &Deployment, lifetime: Lifetime) -> CoreResult<KeptReads> {
    // Each run changes the deployment's record when it is accepted and when it ends.
    let asked = (
        format!("{:?}", scene.goal),
        scene.purpose,
        scene.skips_bake,
        scene.spec,
        deployment,
        scene.holdings.len(),
        lifetime,
    );
    let mut kept = KeptReads::load(env, scene.deployment, digest(&asked, 32), lifetime).await?;
    if let Err(error) = observe(env, scene, &mut kept.observed).await {
        if error.may_pass() && !kept.observed.answered.is_empty() {
            kept.save(env).await?;
        }
        return Err(error);
    }
    kept.discard(env).await?;
    Ok(kept)
}

fn with_run_under_way(mut view: PlanView, deployment: &Deployment) -> PlanView {
    if let Some(run) = &deployment.holder {
        let message = format!("run {run} is under way, and this does not account for it");
        view.warnings.push(Warning::new("deployment", message));
    }
    view
}
