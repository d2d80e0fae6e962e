use serde_json::{Value, json};
use settle_core::{
    Fault,
    api::{RunView, Status},
    desk::Order,
};
use settle_sim::{
    Mishap, Rule, Sim,
    account::{KEY, QUEUE, TOPIC, allow},
    aws::{Delays, Millis, Span, Subject},
    simulate,
};

/// The deployment of most tests.
pub const NAME: &str = "a";
pub const IMAGE: &str = "ami-0000000000000000a";

/// Runs a story with typical delays. A failed test shows all that happened.
pub fn story<T>(tell: impl AsyncFnOnce(&Sim) -> T) -> T {
    traced(true, tell)
}

pub fn traced<T>(trace: bool, tell: impl AsyncFnOnce(&Sim) -> T) -> T {
    let told = simulate(1, trace, async |sim| {
        let consumer = Span(2_000, 10_000);
        sim.with(|world| {
            world.faults.latency = Span(50, 200);
            world.aws.delays = Delays {
                iam: Span(0, 1_000),
                describe: Span(0, 500),
                iam_to_ec2: consumer,
                iam_to_lambda: consumer,
                iam_to_policies: consumer,
                boot: Span(2_000, 6_000),
                association: Span(500, 2_000),
                function_update: Span(500, 2_000),
                iam_to_ecs: consumer,
                slow_reads: Span(0, 3_000),
                task_start: Span(4_000, 8_000),
                task_stop: Span(5_000, 10_000),
            };
        });
        tell(sim).await
    });
    told.unwrap_or_else(|broken| panic!("{broken}"))
}

/// A policy, a role, a profile and two instances.
pub fn fleet() -> Value {
    json!({
        "policies": {"read": {"document": allow("s3:GetObject")}},
        "roles": {"app": {"trust": ["ec2.amazonaws.com"], "policies": ["read"]}},
        "instanceProfiles": {"app": {"role": "app"}},
        "instances": {"web": {"count": 2, "instanceProfile": "app", "imageId": IMAGE, "instanceType": "t3.micro"}},
    })
}

/// One role that a service and a group run on, with a grant on a queue, a topic and a key.
pub fn fleets_and_grants_spec() -> Value {
    json!({
        "roles": {"app": {"trust": ["ec2.amazonaws.com", "ecs-tasks.amazonaws.com"]}},
        "instanceProfiles": {"app": {"role": "app"}},
        "services": {"web": {"cluster": "prod", "serviceName": "svc-a", "taskRole": "app"}},
        "autoScalingGroups": {"workers": {"groupName": "grp-a", "instanceProfile": "app"}},
        "queueGrants": {"jobs": {"queue": QUEUE, "role": "app", "actions": ["sqs:SendMessage"]}},
        "topicGrants": {"news": {"topic": TOPIC, "role": "app", "actions": ["sns:Publish"]}},
        "keyGrants": {"data": {"key": KEY, "role": "app", "operations": ["Decrypt"]}},
    })
}

/// A copy with values set at dotted paths. Null removes one.
pub fn with(spec: &Value, edits: Value) -> Value {
    let mut spec = spec.clone();
    for (path, value) in edits.as_object().expect("edits are an object") {
        let mut keys: Vec<_> = path.split('.').collect();
        let last = keys.pop().expect("a path has a key");
        let parent = keys.into_iter().fold(&mut spec, |parent, key| &mut parent[key]);
        match parent.as_object_mut().filter(|_| value.is_null()) {
            Some(fields) => drop(fields.remove(last)),
            None => parent[last] = value.clone(),
        }
    }
    spec
}

pub async fn ends(sim: &Sim, deployment: &str, order: Order, status: Status) -> RunView {
    let run = sim.carry_out(deployment, order).await.expect("the request is accepted");
    assert_eq!(run.status, status, "{:?}", run.error);
    run
}

pub async fn apply(sim: &Sim, spec: &Value) -> RunView {
    ends(sim, NAME, sim.order(NAME, spec), Status::Succeeded).await
}

pub async fn destroy(sim: &Sim) -> RunView {
    ends(sim, NAME, Order::Destroy, Status::Succeeded).await
}

pub async fn start(sim: &Sim, spec: &Value) -> RunView {
    sim.submit(&sim.request(NAME, sim.order(NAME, spec))).await.expect("the request is accepted")
}

/// The run fails, and the account is as it was.
pub async fn fails(sim: &Sim, spec: &Value) -> RunView {
    let before = facts(sim);
    let run = ends(sim, NAME, sim.order(NAME, spec), Status::Failed).await;
    assert_eq!(facts(sim), before);
    run
}

/// It is refused at the door or by the plan, before any write.
pub async fn refused(sim: &Sim, order: Order) -> Fault {
    let writes = sim.world().audit.changes.len();
    let fault = match sim.carry_out(NAME, order).await {
        Ok(run) => run.error.expect("the run fails"),
        Err(rejection) => rejection.fault,
    };
    assert_eq!(sim.world().audit.changes.len(), writes);
    fault
}

pub fn facts(sim: &Sim) -> Vec<String> {
    sim.world().aws.facts()
}

pub fn has_fact(sim: &Sim, text: &str) -> bool {
    facts(sim).iter().any(|fact| fact.contains(text))
}

pub fn always(sim: &Sim, mishap: Mishap, action: &'static str) {
    sim.world().faults.rules.push(Rule::always(mishap, action));
}

/// When the first rule fired.
pub fn hits(sim: &Sim) -> Vec<Millis> {
    sim.world().faults.rules[0].hits.iter().map(|(at, _)| *at).collect()
}

/// The writes that changed something while `act` ran.
pub async fn writes_of<T>(sim: &Sim, act: impl Future<Output = T>) -> (T, Writes) {
    let before = sim.world().audit.changes.len();
    let result = act.await;
    (result, Writes(sim.world().audit.changes[before..].to_vec()))
}

#[derive(Debug)]
pub struct Writes(pub Vec<(Millis, &'static str, Subject)>);

impl Writes {
    /// Sorted, each once.
    pub fn actions(&self) -> Vec<&str> {
        let actions: std::collections::BTreeSet<_> = self.0.iter().map(|(_, action, _)| *action).collect();
        actions.into_iter().collect()
    }

    pub fn times(&self, action: &str) -> Vec<Millis> {
        let times: Vec<_> = self.0.iter().filter(|(_, it, _)| *it == action).map(|(at, ..)| *at).collect();
        assert!(!times.is_empty(), "no {action} in {self:?}");
        times
    }

    /// From the last write of one action to the first of another.
    pub fn gap(&self, earlier: &str, later: &str) -> Millis {
        let (earlier_times, later_times) = (self.times(earlier), self.times(later));
        let gap = later_times[0].checked_sub(earlier_times[earlier_times.len() - 1]);
        gap.unwrap_or_else(|| panic!("{later} came before {earlier} in {self:?}"))
    }
}

pub async fn until(sim: &Sim, action: &str) {
    let seen = sim.world().audit.changes.len();
    let give_up_at = sim.now() + 600_000;
    while !sim.world().audit.changes[seen..].iter().any(|(_, it, _)| *it == action) {
        assert!(sim.now() < give_up_at, "no {action}");
        settle_sim::sleep(20).await;
    }
}

/// On the simulation's clock.
pub fn ended_at(run: &RunView) -> Millis {
    run.ended_at.expect("the run is over").0 - settle_sim::aws::EPOCH.0
}

pub fn error(run: &RunView) -> &Fault {
    run.error.as_ref().expect("the run has an error")
}
