//! A caller at the API door.

use serde_json::Value;
use settle_core::{
    Caller, Env, Kind,
    api::{Door, PlanView, Reason, Rejection, RunView},
    desk::{self, ApplyOptions, Order, Request},
    query,
};
use settle_spec::Spec;

use crate::{Actor, Sim, sleep};

const TRIES: u32 = 20;
const CALLER: &str = "arn:aws:iam::123456789012:user/ci";

impl Sim {
    /// The spec is for this `Sim`'s account and region, unless it names its own. Panics if it does not validate.
    pub fn parse(&self, deployment: &str, document: &Value) -> Spec {
        let mut document = document.clone();
        let (here, home) = self.with(|world| (world.aws.account.clone(), world.installation.account.clone()));
        for (field, here, home) in [("account", here.id, home.id), ("region", here.region, home.region)] {
            if here != home && document.get(field).is_none() {
                document[field] = here.into();
            }
        }
        let context = self.probe(async |env| desk::context(&env, Some(deployment)));
        settle_spec::parse_value(&document, &context).unwrap_or_else(|problems| panic!("{problems:?} in {document}"))
    }

    pub fn order(&self, deployment: &str, document: &Value) -> Order {
        Order::Apply(Box::new(self.parse(deployment, document)))
    }

    /// With an idempotency key of its own.
    pub fn request(&self, deployment: &str, order: Order) -> Request {
        let key = format!("key-{:x}", self.random(0..u64::MAX));
        self.place(deployment);
        if let Order::Apply(spec) = &order {
            self.world().audit.expect(deployment, &key, spec);
        }
        Request { idempotency_key: Some(key), ..Request::new(deployment, order, Door::Api, CALLER) }
    }

    /// Sends the request again, with backoff, until it gets an answer that is final.
    pub async fn submit(&self, request: &Request) -> Result<RunView, Rejection> {
        self.submit_with(request, &ApplyOptions::default()).await
    }

    pub async fn submit_with(&self, request: &Request, options: &ApplyOptions) -> Result<RunView, Rejection> {
        for attempt in 0..TRIES {
            let submit = async |env: Env| {
                let caller = Caller { door: request.door, identity: request.requested_by.clone(), account: None };
                desk::submit_with(&env.for_caller(caller), request.clone(), options.clone()).await
            };
            match self.invoke(Actor::outside_runs("http"), submit).await {
                Ok(Err(Rejection { reason: Reason::Unavailable, .. })) | Err(_) => {}
                Ok(answer) => {
                    let summary = answer.as_ref().map(|run| (&run.id, run.status));
                    self.world()
                        .note(format_args!("{} {:?}: {summary:?}", request.deployment, request.idempotency_key));
                    return answer;
                }
            }
            sleep(self.random(0..1000 << attempt.min(5))).await;
        }
        Err(Rejection { reason: Reason::Unavailable, fault: Kind::Internal.fault("the caller gave up") })
    }

    pub async fn cancel(&self, run: &RunView) -> Option<Result<RunView, Rejection>> {
        self.world().note(format_args!("cancel {} {}", run.deployment, run.id));
        let cancel = async |env| desk::cancel(&env, &run.deployment, &run.id).await;
        let answer = self.invoke(Actor::outside_runs("http"), cancel).await.ok()?;
        if answer.is_ok() {
            self.world().notice_cancel((run.deployment.clone(), run.id.clone()));
        }
        Some(answer)
    }

    /// The run once it is over. One that takes a day is reported, and returned as it is.
    pub async fn follow(&self, run: &RunView) -> RunView {
        let key = (run.deployment.clone(), run.id.clone());
        for second in 0..86_400 {
            let seen = self.world().audit.ended.iter().rfind(|ended| ended.id == run.id).cloned();
            // A run that never executes ends unseen.
            let polled = || self.look_up(&key).filter(|view| view.status.is_final());
            if let Some(view) = seen.or_else(|| (second % 60 == 59).then(polled)?) {
                return view;
            }
            sleep(1000).await;
        }
        self.world().broken(format!("promise 4: {key:?} never ends"));
        run.clone()
    }

    /// Submits and follows.
    pub async fn carry_out(&self, deployment: &str, order: Order) -> Result<RunView, Rejection> {
        Ok(self.follow(&self.submit(&self.request(deployment, order)).await?).await)
    }

    /// Has the deployment forget one resource, and follows that run.
    pub async fn release_resource(&self, deployment: &str, resource: &str) -> Result<RunView, Rejection> {
        let (request, resources) = (
            self.request(deployment, Order::Release { force: false }),
            vec![resource.parse().expect("it is an address")],
        );
        let submit = async |env| desk::release_resources(&env, request, resources).await;
        let run = self.invoke(Actor::outside_runs("http"), submit).await.expect("the function does not die")?;
        Ok(self.follow(&run).await)
    }

    pub async fn plan(&self, deployment: &str, order: &Order) -> Result<PlanView, Rejection> {
        let plan = self.invoke(Actor::outside_runs("http"), async |env| query::preview(&env, deployment, order).await);
        plan.await.unwrap_or_else(|death| Err(Kind::Internal.fault(death).into()))
    }

    pub async fn drift(&self, deployment: &str) -> Result<PlanView, Rejection> {
        let report = self.invoke(Actor::outside_runs("http"), async |env| query::drift(&env, deployment).await);
        report.await.unwrap_or_else(|death| Err(Kind::Internal.fault(death).into()))
    }
}
