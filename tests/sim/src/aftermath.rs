//! What must still be possible once the faults have stopped, whatever state they left.

use futures::future::join_all;
use serde_json::{Value, json};
use settle_core::{
    api::{Change, PlannedStep, Reason, RunView, Status},
    desk::Order,
};
use settle_spec::{ECS_TASKS, Instances, Reference, name_in_arn};

use crate::{
    Shape, Sim,
    account::{TENANTS, allow},
    scenario::{one_in, order_to_apply, pick},
    sleep,
};

/// Deployments that use one another's resources may each have to go first for a part of them.
const ROUNDS_OF_DESTROYS: usize = 4;
/// It has room for KMS to spread a grant and then a revocation.
const LONG_DEADLINE: settle_spec::Seconds = 900;

/// A spec applies, and a further plan is empty. `last` is the spec that the tenant sent last.
pub async fn converge(sim: &Sim, tenant: &str, last: Option<Order>) {
    match (sim.random(0..4), last) {
        (0, _) => {
            // This one may be stuck on what only an apply puts back.
            let _ = sim.carry_out(tenant, Order::Retire).await;
            let order = order_that_cannot_conflict(sim, tenant);
            if succeeds_unless_in_use(sim, tenant, order.clone()).await {
                must_show_no_drift(sim, tenant, &order).await;
            }
        }
        (1, Some(order)) => {
            let outcome = sim.carry_out(tenant, order.clone()).await;
            if outcome.is_ok_and(|run| run.status == Status::Succeeded) {
                must_show_no_drift(sim, tenant, &order).await;
            }
        }
        _ => {}
    }
}

/// Nothing but another deployment may hold a destroy up, and in the end none does.
pub async fn destroy_all(sim: &Sim, tenants: &[&str]) {
    let mut left = tenants.to_vec();
    for _ in 0..ROUNDS_OF_DESTROYS {
        let destroys = left.iter().map(|tenant| succeeds_unless_in_use(sim, tenant, Order::Destroy));
        let mut are_gone = join_all(destroys).await.into_iter();
        left.retain(|_| are_gone.next() == Some(false));
        if left.is_empty() || sim.is_broken() {
            return;
        }
    }
    sim.world().broken(format!("with no faults, {left:?} cannot be destroyed"));
}

/// The same names are created and deleted back to back, while reads may still show their earlier bearers.
pub async fn reuse_fixed_names(sim: &Sim, tenant: &str) {
    let spec = of_fixed_names(tenant, one_in(sim, 2));
    for _ in 0..pick(sim, &[1, 2]) {
        for order in [sim.order(tenant, &spec), Order::Destroy] {
            if !sim.is_broken() {
                succeeds_unless_in_use(sim, tenant, order).await;
            }
        }
    }
}

fn of_fixed_names(tenant: &str, adopt: bool) -> Value {
    let name = |key| format!("{tenant}-{key}");
    json!({
        "policies": {"read": {"name": name("read"), "adopt": adopt, "document": allow("s3:GetObject")}},
        "roles": {"app": {
            "name": name("app"), "adopt": adopt, "trust": ["ec2.amazonaws.com"], "policies": ["read"],
            "inlinePolicies": {"x": allow("kms:Decrypt")},
        }},
        "instanceProfiles": {"hosts": {"name": name("hosts"), "adopt": adopt, "role": "app"}},
    })
}

/// Another tenant may still hold the first tenant's function, so that tenant asks for none.
fn order_that_cannot_conflict(sim: &Sim, tenant: &str) -> Order {
    let mut shape = Shape::random(&mut sim.world().aws.rng, true);
    loop {
        match order_to_apply(sim, tenant, &shape) {
            Order::Apply(spec) if tenant == TENANTS[0] && !spec.functions.is_empty() => {
                shape.mutate(&mut sim.world().aws.rng);
            }
            Order::Apply(mut spec) => {
                spec.options.deadline = LONG_DEADLINE;
                return Order::Apply(spec);
            }
            order => return order,
        }
    }
}

async fn succeeds_unless_in_use(sim: &Sim, tenant: &str, order: Order) -> bool {
    let outcome = match sim.carry_out(tenant, order).await {
        Ok(run) if run.status == Status::Succeeded => return true,
        // The deployment was destroyed earlier, or its first request never got through.
        Err(rejection) if rejection.reason == Reason::NotFound => return true,
        Ok(run) if names_another_tenant(&run) => return false,
        Ok(run) => format!("{:?} ends as {:?}: {:?}", run.action, run.status, run.error),
        Err(rejection) => format!("request is rejected: {rejection:?}"),
    };
    sim.world().broken(format!("with no faults, {tenant}'s {outcome}"));
    false
}

fn names_another_tenant(run: &RunView) -> bool {
    let message = run.error.as_ref().map_or("", |fault| &fault.message);
    let mut others = TENANTS.iter().filter(|other| **other != run.deployment);
    run.status == Status::Stuck && others.any(|other| message.contains(&format!("the deployment {other}")))
}

/// A group of no instances uses nothing, so another deployment may remove the profile that it names.
fn refuses_an_empty_group(step: &PlannedStep, applied: &Order) -> bool {
    let (Order::Apply(spec), Some(key)) = (applied, step.resource.strip_prefix("instances.")) else { return false };
    let is_empty = |group: &Instances| group.count == 0 && matches!(group.instance_profile, Some(Reference::Arn(_)));
    step.action == Change::Check && spec.instances.get(key).is_some_and(is_empty)
}

/// A deployment may edit the trust of its own role while another's service runs on it. The report is then true.
fn reports_a_lost_trust(sim: &Sim, step: &PlannedStep, applied: &Order) -> bool {
    let (Order::Apply(spec), Some(key)) = (applied, step.resource.strip_prefix("services.")) else { return false };
    let has_lost_it = |role: &Reference| {
        let Reference::Arn(arn) = role else { return false };
        let role = sim.world().aws.truly(|aws| aws.get_role(name_in_arn(arn)));
        role.is_ok_and(|role| !role.settings.trust.trusts_service(ECS_TASKS))
    };
    step.action == Change::Check && spec.services.get(key).is_some_and(|service| service.roles().any(has_lost_it))
}

async fn must_show_no_drift(sim: &Sim, tenant: &str, applied: &Order) {
    // While replicas lag, five stale reads in a row make a plan show a repair.
    let read_lag = sim.world().aws.delays.longest_read();
    sleep(read_lag).await;
    let report = sim.drift(tenant).await;
    let is_true =
        |step: &PlannedStep| refuses_an_empty_group(step, applied) || reports_a_lost_trust(sim, step, applied);
    if !report.as_ref().is_ok_and(|report| report.steps.iter().all(is_true)) {
        sim.world().broken(format!("after a success, {tenant}'s drift is {report:?}"));
    }
}
