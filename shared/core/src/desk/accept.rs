//! Records a request as a run.

use settle_spec::{Address, Context, Spec, limits::MAX_RESOURCES, shortened};

use super::{
    admission::{admit, recall_removal, require_still_committed},
    lookup::find_run,
    placement::scope_of,
    queue::enqueue,
    receipt::{KeyUse, look_up_key},
    request::{ApplyOptions, Extras, Order, Request},
};
use crate::{
    engine,
    env::Env,
    model::{
        Action, Blob, Deployment, Error, Fault, Generation, Kind, MAX_IDEMPOTENCY_KEY, MAX_SWAPS, Progress,
        RUN_RETENTION, Rejection, RequestedSpec, Run, RunView, Scope, Time, digest,
    },
    scopes,
    store::{self, Stored},
};

/// What a door needs to read a spec.
pub fn context(env: &Env, name: Option<&str>) -> Context {
    Context { account: Some(env.account().clone()), name: name.map(Into::into), ..Context::default() }
}

pub async fn submit(env: &Env, request: Request) -> Result<RunView, Rejection> {
    submit_with(env, request, ApplyOptions::default()).await
}

pub async fn submit_with(env: &Env, request: Request, options: ApplyOptions) -> Result<RunView, Rejection> {
    let run = accept(env, request, Extras { options, ..Extras::default() }).await?;
    Ok(engine::view(env, &run).await?)
}

/// As [`submit`] for an [`Order::Release`], but the deployment forgets only these resources.
pub async fn release_resources(env: &Env, request: Request, resources: Vec<Address>) -> Result<RunView, Rejection> {
    if !matches!(request.order, Order::Release { .. }) || !(1..=MAX_RESOURCES).contains(&resources.len()) {
        return Err(Kind::Invalid.fault(format!("a release takes 1 to {MAX_RESOURCES} resources")).into());
    }
    let run = accept(env, request, Extras { resources, ..Extras::default() }).await?;
    Ok(engine::view(env, &run).await?)
}

/// As [`submit`] for an [`Order::Retire`], but only for what `hold` has kept of the generations up to `last`.
pub async fn retire_through(env: &Env, request: Request, last: Generation) -> Result<RunView, Rejection> {
    if !matches!(request.order, Order::Retire) {
        return Err(Kind::Invalid.fault("only a retire takes a generation").into());
    }
    let run = accept(env, request, Extras { retires_through: Some(last), ..Extras::default() }).await?;
    Ok(engine::view(env, &run).await?)
}

pub(crate) async fn accept(env: &Env, request: Request, mut extras: Extras) -> Result<Run, Rejection> {
    let (name, now) = (&request.deployment, env.now());
    check(env, name, &request.order)?;
    if request.idempotency_key.as_ref().is_some_and(|key| key.is_empty() || key.len() > MAX_IDEMPOTENCY_KEY) {
        return Err(Kind::Invalid.fault(format!("an idempotency key has 1 to {MAX_IDEMPOTENCY_KEY} bytes")).into());
    }
    let body = request_digest(&request, &extras);
    let (if_unchanged, is_repair) = (extras.if_unchanged.take(), extras.options.is_repair());
    let mut run = new_run(env, &request, extras, now);
    for attempt in 0..MAX_SWAPS {
        // An attempt whose reply was lost may have been stored.
        if attempt > 0
            && let Some(stored) = store::get::<Run>(env, &run.key).await?
        {
            return Ok(stored.value);
        }
        let receipt = match look_up_key(env, &request, &body, &run.id).await? {
            KeyUse::Repeat { run } => return Ok(find_run(env, name, &run).await?.value),
            KeyUse::New(receipt) => receipt,
        };
        let mut deployment = Deployment::load(env, name).await?;
        if if_unchanged.as_ref().is_some_and(|as_read| *as_read != deployment.expect) {
            return Err(Kind::Conflict.fault(format!("{name} has changed since it was read")).into());
        }
        run.scope = scope_of(env, &request.order, &deployment).await?;
        deployment.scope = run.scope.clone();
        recall_removal(env, &mut deployment).await?;
        if is_repair {
            require_still_committed(env, &request, &deployment).await?;
        }
        admit(env, &request, &run, is_repair, &mut deployment)?;
        if let (Order::Apply(spec), None) = (&request.order, &run.spec) {
            let spec = RequestedSpec::new(Spec::clone(spec));
            run.spec = Some(Blob::write(env, name, &run.id, &spec, Some(now.plus(RUN_RETENTION))).await?);
        }
        if enqueue(env, &mut run, deployment, receipt).await? {
            tracing::info!(run = run.id, deployment = name, action = ?run.action, door = ?run.door, "run accepted");
            return Ok(run.value);
        }
    }
    Err(Error::Contended.into())
}

/// Makes the checks that need no read. A member's guardrails are left to the plan, so that no door waits for a member.
pub(crate) fn check(env: &Env, name: &str, order: &Order) -> Result<(), Fault> {
    settle_spec::check_name(name).map_err(|problem| vec![problem])?;
    let Order::Apply(spec) = order else { return Ok(()) };
    if spec.name != name {
        return Err(Kind::Invalid.fault(format!("the spec is named {}, and the request is for {name}", spec.name)));
    }
    let scope = Scope::of_spec(spec, &env.installation.account);
    scopes::require_region(env, &scope)?;
    if scope.member.is_some() { Ok(()) } else { scopes::check_guardrails(&env.keyed_to(&scope), spec) }
}

/// Tells a repeat of a request from another one with the same idempotency key.
fn request_digest(request: &Request, extras: &Extras) -> String {
    let mut body = digest(&(&request.order, request.sequence, &request.expect), 32);
    if !extras.resources.is_empty() {
        body = digest(&(body, &extras.resources), 32);
    }
    if extras.options.hold.is_some() || extras.retires_through.is_some() {
        body = digest(&(body, extras.options.hold, extras.retires_through), 32);
    }
    // What a revision stands for changes when its run commits, and a repeat of the request is still the same one.
    if let Some(stored) = &extras.options.stored {
        body = digest(&(stored, request.sequence, &request.expect), 32);
    }
    body
}

fn new_run(env: &Env, request: &Request, extras: Extras, now: Time) -> Stored<Run> {
    // The id starts with the time, so that runs sort by age.
    let id = format!("{:012x}{:.8}", now.0, env.host.unique());
    let run = Run {
        deployment: request.deployment.clone(),
        action: if extras.strays.is_empty() { request.order.action() } else { Action::Sweep },
        door: request.door,
        requested_by: shortened(&request.requested_by, 2048),
        idempotency_key: request.idempotency_key.clone(),
        requested_at: now,
        spec: None,
        approved_digest: request.expect.as_deref().map(|expect| shortened(expect, 64)),
        stack: extras.stack,
        strays: extras.strays,
        resources: extras.resources,
        skips_bake: extras.options.skips_bake()
            && matches!(&request.order, Order::Apply(spec) if spec.options.bake.is_some()),
        retires_only_due: extras.retires_only_due,
        hold: extras.options.hold,
        retires_through: extras.retires_through,
        scope: Scope::default(),
        progress: Progress::default(),
        id,
    };
    Stored::new(Run::key(&run.deployment, &run.id), run)
}
