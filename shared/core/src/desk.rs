//! The front desk: every door's request is accepted here, once, in one transaction.

use serde::{Deserialize, Serialize};
use settle_spec::{Address, Context, Spec, limits::MAX_RESOURCES, shortened};

use crate::{
    engine,
    env::Env,
    model::{
        Action, Blob, CoreResult, Deployment, Door, Error, Fault, Generation, Holding, IDEMPOTENCY_RETENTION, Kind,
        MAX_IDEMPOTENCY_KEY, MAX_SWAPS, Phase, Progress, RUN_RETENTION, Reason, Rejection, RequestedSpec, Revision,
        Run, RunView, StackCall, StackOwner, Status, Time, digest,
    },
    ports::Expect,
    store::{self, Batch, Record, Reminder, Stored, Ticket},
};

#[derive(Clone, Debug)]
pub struct Request {
    pub deployment: String,
    pub order: Order,
    pub door: Door,
    pub requested_by: String,
    pub idempotency_key: Option<String>,
    pub sequence: Option<i64>,
    /// An event's own time. Without a `sequence`, an event older than the last one accepted is refused.
    pub sent_at: Option<Time>,
    /// Run only if the plan has this digest.
    pub expect: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub enum Order {
    Apply(Box<Spec>),
    Destroy,
    Retire,
    /// `force` releases a deployment even from the stack that owns it.
    Release {
        force: bool,
    },
}

/// What a door may add to a request to apply.
#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    pub skip_bake: bool,
    /// Where the order's spec is from, if it is a stored one. To apply the committed spec again is a repair.
    pub stored: Option<Revision>,
    /// Turns `hold` on or off, from this run's commit on. `None` leaves it as it is.
    pub hold: Option<bool>,
}

impl ApplyOptions {
    fn is_repair(&self) -> bool {
        self.stored == Some(Revision::Committed)
    }

    /// A repair must not wait for the alarm that the drift has set off.
    pub(crate) fn skips_bake(&self) -> bool {
        self.skip_bake || self.is_repair()
    }
}

/// What only the core's own callers add to a request.
#[derive(Default)]
pub(crate) struct Extras {
    pub stack: Option<StackCall>,
    pub strays: Vec<Holding>,
    /// What a release is to forget, if not the whole deployment.
    pub resources: Vec<Address>,
    /// The request holds only while the deployment's record is as it was when it was read.
    pub revision: Option<Expect>,
    pub options: ApplyOptions,
    pub retires_only_due: bool,
    pub retires_through: Option<Generation>,
}

/// Remembers which run an idempotency key stands for.
#[derive(Serialize, Deserialize)]
struct Receipt {
    run: String,
    /// A digest of the request.
    body: String,
    until: Time,
}

impl Record for Receipt {
    fn expires_at(&self, _now: Time) -> Option<Time> {
        Some(self.until)
    }
}

enum KeyUse {
    /// The request is new. If it has a key, this is the receipt to store.
    New(Option<Stored<Receipt>>),
    Repeat {
        run: String,
    },
}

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
    let (revision, is_repair) = (extras.revision.take(), extras.options.is_repair());
    let mut run = new_run(env, &request, extras, now);
    for attempt in 0..MAX_SWAPS {
        // An attempt whose reply was lost may have been stored.
        if attempt > 0
            && let Some(stored) = store::get::<Run>(env, &run.key).await?
        {
            return Ok(stored.value);
        }
        let receipt = match look_up_key(env, &request, &body, &run.id).await? {
            KeyUse::Repeat { run } => return Ok(Run::load(env, name, &run).await?.value),
            KeyUse::New(receipt) => receipt,
        };
        let mut deployment = Deployment::load(env, name).await?;
        if revision.as_ref().is_some_and(|revision| *revision != deployment.expect) {
            return Err(Kind::Conflict.fault(format!("{name} has changed since it was read")).into());
        }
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

/// A repair that came after another run would bring back the spec that this run has replaced.
async fn require_still_committed(env: &Env, request: &Request, deployment: &Deployment) -> Result<(), Rejection> {
    let committed = deployment.read_inventory(env).await?;
    let is_committed = matches!(&request.order, Order::Apply(spec) if committed.spec.as_ref() == Some(spec));
    if is_committed && deployment.holder.is_none() {
        return Ok(());
    }
    let fault = Kind::Conflict.fault(format!("another run is changing {}", request.deployment));
    Err(fault.hint("Check for drift again once it is over.").into())
}

/// The first release kept no time of a removal, but its last run has it.
async fn recall_removal(env: &Env, deployment: &mut Stored<Deployment>) -> CoreResult<()> {
    let Some(id) = deployment.latest_run.as_ref().filter(|_| deployment.gone && deployment.removed_at.is_none()) else {
        return Ok(());
    };
    let run = store::get::<Run>(env, &Run::key(&deployment.key.sort, id)).await?;
    let removal =
        run.filter(|run| run.door != Door::EventBridge && matches!(run.action, Action::Destroy | Action::Release));
    deployment.removed_at = removal.map(|run| run.requested_at.in_whole_seconds());
    Ok(())
}

/// Makes the checks that need no read.
pub(crate) fn check(env: &Env, name: &str, order: &Order) -> Result<(), Fault> {
    settle_spec::check_name(name).map_err(|problem| vec![problem])?;
    let Order::Apply(spec) = order else { return Ok(()) };
    if spec.name != name {
        return Err(Kind::Invalid.fault(format!("the spec is named {}, and the request is for {name}", spec.name)));
    }
    let problems = env.installation.guardrails.check(spec, env.account());
    if problems.is_empty() { Ok(()) } else { Err(Kind::Denied.of_problems(problems)) }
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
        progress: Progress::default(),
        id,
    };
    Stored::new(Run::key(&run.deployment, &run.id), run)
}

async fn look_up_key(env: &Env, request: &Request, body: &str, run: &str) -> Result<KeyUse, Rejection> {
    let Some(given) = &request.idempotency_key else { return Ok(KeyUse::New(None)) };
    let key = store::key(store::deployment_partition(&request.deployment), format!("key#{}", digest(given, 32)));
    let receipt = Receipt { run: run.into(), body: body.into(), until: env.now().plus(IDEMPOTENCY_RETENTION) };
    Ok(match store::get::<Receipt>(env, &key).await? {
        None => KeyUse::New(Some(Stored::new(key, receipt))),
        Some(expired) if expired.until <= env.now() => KeyUse::New(Some(Stored { value: receipt, ..expired })),
        Some(earlier) if earlier.body == body => KeyUse::Repeat { run: earlier.value.run },
        Some(earlier) => {
            let message = format!("the idempotency key was used for a different request, run {}", earlier.run);
            return Err(Kind::Conflict.fault(message).hint("Use a new key for each new request.").into());
        }
    })
}

/// Checks the request against the deployment's record, and notes it there.
fn admit(
    env: &Env,
    request: &Request,
    run: &Run,
    is_repair: bool,
    deployment: &mut Stored<Deployment>,
) -> Result<(), Rejection> {
    let name = &request.deployment;
    let conflict = |message: String, hint: &str| Err(Kind::Conflict.fault(message).hint(hint).into());
    if env.installation.paused {
        let fault = Kind::Conflict.fault("this installation is paused").hint("Set its Paused parameter to false.");
        return Err(Rejection { reason: Reason::Paused, fault });
    }
    // An event may arrive before the one that creates the deployment. It is accepted, so that its sequence is stored.
    let is_apply = request.order.action() == Action::Apply;
    if !deployment.exists() && !is_apply && request.door != Door::EventBridge && run.retires_through.is_none() {
        return Err(unknown_deployment(name));
    }
    let is_internal = matches!(request.door, Door::Drift | Door::Reaper);
    if is_internal && deployment.holder.is_some() {
        return conflict(format!("{name} is busy"), "A person's request is never superseded by one of settle's own.");
    }
    match (&run.stack, &deployment.stack) {
        (Some(call), _) => admit_stack(call, name, &run.id, deployment)?,
        (None, Some(owner))
            if !is_internal && !is_repair && !matches!(request.order, Order::Release { force: true }) =>
        {
            let message = format!("{name} belongs to {} in the stack {}", owner.logical_id, owner.stack_id);
            let or_else =
                if run.action == Action::Release { " To release it all the same, add `--force`." } else { "" };
            return conflict(message, &format!("Change it by updating that stack.{or_else}"));
        }
        _ => {}
    }
    let is_removal = matches!(run.action, Action::Destroy | Action::Release) && run.resources.is_empty();
    admit_in_order(request, is_removal, deployment, env.now())?;
    if is_apply {
        deployment.gone = false;
    }
    Ok(())
}

/// Checks that the deployment is free or belongs to the calling stack resource, and records that resource as its owner.
fn admit_stack(call: &StackCall, name: &str, run: &str, deployment: &mut Deployment) -> Result<(), Fault> {
    if deployment.is_foreign_to(call) {
        let fault = Kind::Conflict.fault(format!("a deployment named {name} exists, and is not this resource's"));
        return Err(fault.hint("Give the spec another name, or leave the name out."));
    }
    if deployment.abandoned.as_ref().is_some_and(|abandonment| abandonment.covers(call)) {
        return Err(Kind::Cancelled.fault("the stack gave up on creating it"));
    }
    let is_new_to_stack = call.id_of(name).is_none() && !call.is_delete();
    if deployment.stack.is_none() || is_new_to_stack {
        deployment.stack = Some(StackOwner::new(call, name, run));
    }
    Ok(())
}

/// Refuses a request that a newer one has overtaken. Between two that have a sequence, that decides. Otherwise the
/// time does, and an event's time has whole seconds only.
fn admit_in_order(request: &Request, is_removal: bool, deployment: &mut Deployment, now: Time) -> Result<(), Fault> {
    if let Some((given, last)) = request.sequence.zip(deployment.sequence).filter(|(given, last)| given <= last) {
        let fault = Kind::Conflict.fault(format!("sequence {given} does not rise above {last}"));
        return Err(fault.hint("A newer request has been accepted."));
    }
    let outranked_before = if request.sequence.is_some() { deployment.removed_at } else { deployment.latest_event_at };
    if let Some(sent) = request.sent_at.filter(|sent| Some(*sent) < outranked_before) {
        let message = format!("the event was sent at {sent}, before the last request that was accepted");
        return Err(Kind::Conflict.fault(message).hint("Send it again if it still holds."));
    }
    deployment.sequence = request.sequence.or(deployment.sequence);
    // A removal through any door outranks the events sent before it.
    let sent_at = request.sent_at.or(is_removal.then(|| now.in_whole_seconds())).map(|sent| sent.min(now));
    deployment.latest_event_at = deployment.latest_event_at.max(sent_at);
    if is_removal && request.sequence.is_none() {
        deployment.removed_at = deployment.removed_at.max(sent_at);
    }
    Ok(())
}

/// Takes the deployment's lock, or the one place behind it. `false` when another writer came first.
async fn enqueue(
    env: &Env,
    run: &mut Stored<Run>,
    mut deployment: Stored<Deployment>,
    receipt: Option<Stored<Receipt>>,
) -> CoreResult<bool> {
    let is_free = deployment.holder.is_none();
    run.progress.ticket = is_free.then(|| Ticket::sort_key(&run.id, env.now()));
    let mut batch = Batch::new(env);
    batch.put(run);
    deployment.latest_run = Some(run.id.clone());
    let mut superseded = None;
    if is_free {
        deployment.holder = Some(run.id.clone());
        Ticket::issue(&mut batch, run);
    } else if let Some(older) = deployment.queued.replace(run.id.clone()) {
        let mut older = Run::load(env, &run.deployment, &older).await?;
        end_unstarted(&mut batch, &mut older, Status::Superseded, env.now());
        superseded = Some(older);
    }
    batch.put(&deployment);
    if let Some(receipt) = &receipt {
        batch.put(receipt);
    }
    if let Some(call) = &run.stack {
        Reminder::to_answer_stack(run, call).set(&mut batch);
    }
    if !batch.commit().await? {
        return Ok(false);
    }
    if let Some(older) = superseded {
        start_at_once(env, &older).await;
    } else if is_free {
        Ticket::start_due_or_leave_to_reaper(env, Some(&run.id)).await;
    }
    Ok(true)
}

fn end_unstarted(batch: &mut Batch<'_>, run: &mut Stored<Run>, status: Status, now: Time) {
    run.end(status, now);
    batch.put(run);
    Reminder::to_announce(run).set(batch);
}

/// Starts the execution of a run that need not wait its turn, since it only has to end.
async fn start_at_once(env: &Env, run: &Run) {
    if let Err(error) = store::start_execution(env, &run.execution()).await {
        tracing::warn!(run = run.id, %error, "the run's end is left to the reaper");
    }
}

/// Ends the run's forward work within seconds, and rolls it back.
pub async fn cancel(env: &Env, deployment: &str, run: &str) -> Result<RunView, Rejection> {
    let run = stop_run(env, deployment, run, Kind::Cancelled.fault("the run was cancelled")).await?;
    Ok(engine::view(env, &run).await?)
}

/// Sets the run's fault. Its execution sees that, and rolls back.
pub(crate) async fn stop_run(env: &Env, name: &str, id: &str, fault: Fault) -> Result<Run, Rejection> {
    for _ in 0..MAX_SWAPS {
        let mut run = find_run(env, name, id).await?;
        match (run.progress.phase, run.status()) {
            (Phase::RollBack, _) | (_, Status::Cancelled) => return Ok(run.value),
            (Phase::Over, _) => return Err(Kind::Conflict.fault(format!("run {id} is over")).into()),
            (Phase::Retire, _) => {
                let fault = Kind::Conflict.fault(format!("run {id} has committed, and can only finish"));
                return Err(fault.hint("To go back, apply the earlier spec.").into());
            }
            _ => run.progress.fault.get_or_insert_with(|| fault.clone()),
        };
        // A baking execution may sleep for most of a minute, so a new one takes over.
        let is_baking = run.is_baking();
        if is_baking {
            let (plan, fault) =
                (run.read_plan(env).await?, run.progress.fault.clone().unwrap_or_else(|| fault.clone()));
            engine::begin_rollback(&mut run, &plan, fault, env.now());
            run.progress.epoch += 1;
        }
        let mut batch = Batch::new(env);
        if run.progress.ticket.is_some() {
            batch.put(&run);
        } else {
            // It is queued behind another run, so it can end here.
            let mut deployment = Deployment::load(env, name).await?;
            deployment.queued.take_if(|queued| queued == id);
            deployment.latest_run = deployment.queued.clone().or(deployment.holder.clone()).or(Some(id.into()));
            end_unstarted(&mut batch, &mut run, Status::Cancelled, env.now());
            batch.put(&deployment);
        }
        if batch.commit().await? {
            if run.progress.started_at.is_none() || is_baking {
                start_at_once(env, &run).await;
            }
            return Ok(run.value);
        }
    }
    Err(Error::Contended.into())
}

impl Request {
    pub fn new(deployment: impl Into<String>, order: Order, door: Door, requested_by: impl Into<String>) -> Self {
        Self {
            deployment: deployment.into(),
            order,
            door,
            requested_by: requested_by.into(),
            idempotency_key: None,
            sequence: None,
            sent_at: None,
            expect: None,
        }
    }
}

impl Order {
    pub(crate) fn action(&self) -> Action {
        match self {
            Self::Apply(_) => Action::Apply,
            Self::Destroy => Action::Destroy,
            Self::Retire => Action::Retire,
            Self::Release { .. } => Action::Release,
        }
    }
}

pub(crate) async fn find_run(env: &Env, name: &str, id: &str) -> Result<Stored<Run>, Rejection> {
    settle_spec::check_name(name).map_err(|problem| vec![problem])?;
    let run = if settle_spec::check_name(id).is_ok() { store::get(env, &Run::key(name, id)).await? } else { None };
    run.ok_or_else(|| Rejection {
        reason: Reason::NotFound,
        fault: Kind::Invalid
            .fault(format!("{name} has no run {id:?}"))
            .hint(format!("`settle runs {name}` lists them.")),
    })
}

pub(crate) fn unknown_deployment(name: &str) -> Rejection {
    let fault = Kind::Invalid.fault(format!("there is no deployment {name}")).hint("`settle list` shows them all.");
    Rejection { reason: Reason::NotFound, fault }
}
