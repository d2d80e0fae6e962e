//! One fault at each call in turn leaves everything or nothing.

use serde_json::{Value, json};
use settle_core::api::Status;
use settle_sim::{
    Mishap, Rule, Sim,
    account::{SHARED, allow, aws_policy, existing_instances},
    aws::Span,
};

use crate::support::*;

const SERVICES: [&str; 4] = ["iam:", "ec2:", "lambda:", "s3:"];
const FLEET_AND_GRANT_SERVICES: [&str; 6] = ["ecs:", "autoscaling:", "ec2:", "sqs:", "sns:", "kms:"];

/// Something in every section but those of `fleets_and_grants`.
fn everything(sim: &Sim) -> Value {
    let edits = json!({
        "roles.app.trust": ["ec2.amazonaws.com", "lambda.amazonaws.com"],
        "roles.app.inlinePolicies": {"keys": allow("kms:Decrypt")},
        "roles.aux": {"trust": ["ec2.amazonaws.com"], "policies": [aws_policy(3)], "tags": {"tier": "1"}},
        "instances.web.count": 1,
        "functions.api": {"functionName": "fn-a", "role": "app", "aliases": ["live"], "check": {"payload": {}}},
        "attachments.ops": {"user": SHARED, "policies": ["read"]},
        "associations.old": {"instanceIds": existing_instances(&sim.world().aws, NAME), "instanceProfile": "app"},
        "bucketGrants.assets": {"bucket": SHARED, "role": "app", "actions": ["s3:GetObject"]},
    });
    with(&fleet(), edits)
}

/// Replaces one role and the instance, and edits the rest in place.
fn edited(sim: &Sim) -> Value {
    let edits = json!({
        "policies.read.document": allow("s3:PutObject"),
        "roles.app.namePrefix": "green-",
        "roles.aux": {"trust": ["ssm.amazonaws.com"], "policies": [aws_policy(4)], "description": "edited"},
        "instances.web.imageId": "ami-0000000000000000b",
    });
    with(&everything(sim), edits)
}

/// The sections that `everything` leaves out. They are swept apart, because each trial runs a whole spec.
fn fleets_and_grants(sim: &Sim) -> Value {
    // Each poll of a rollout is one more trial.
    let delays = &mut sim.world().aws.delays;
    (delays.iam_to_ecs, delays.task_start, delays.task_stop) = (Span::exactly(1), Span::exactly(1), Span::exactly(1));
    (delays.iam_to_ec2, delays.iam_to_policies) = (Span::exactly(2), Span::exactly(2));
    with(&fleets_and_grants_spec(), json!({"options": {"settle": "1s"}}))
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Create,
    Update,
    CreateFleetsAndGrants,
    UpdateFleetsAndGrants,
}

/// Each change, with the services whose calls meet the fault.
const CHANGES: [(Change, &[&str]); 4] = [
    (Change::Create, &SERVICES),
    (Change::Update, &SERVICES),
    (Change::CreateFleetsAndGrants, &FLEET_AND_GRANT_SERVICES),
    (Change::UpdateFleetsAndGrants, &FLEET_AND_GRANT_SERVICES),
];

struct Trial {
    fired: bool,
    status: Status,
    before: Vec<String>,
    after: Vec<String>,
}

fn trial(change: Change, rule: Option<Rule>) -> Trial {
    traced(false, async |sim| {
        let spec = match change {
            Change::Create => everything(sim),
            Change::Update => {
                apply(sim, &everything(sim)).await;
                edited(sim)
            }
            Change::CreateFleetsAndGrants => fleets_and_grants(sim),
            Change::UpdateFleetsAndGrants => {
                apply(sim, &fleets_and_grants(sim)).await;
                with(
                    &fleets_and_grants(sim),
                    json!({"roles.app.namePrefix": "green-", "instanceProfiles.app.namePrefix": "green-"}),
                )
            }
        };
        let before = sim.world().aws.anonymous_facts();
        sim.world().faults.rules.extend(rule);
        let run = sim.follow(&start(sim, &spec).await).await;
        let fired = sim.world().faults.rules.pop().filter(|rule| !rule.hits.is_empty());
        // Only a denial after the commit may leave something for the next run, and the run must then say so.
        let was_denied = fired.as_ref().is_some_and(|rule| rule.mishap == Mishap::Deny);
        let says_so = run.status == Status::Stuck || (run.status == Status::Succeeded && !run.warnings.is_empty());
        if was_denied && says_so {
            apply(sim, &spec).await;
        }
        sim.come_to_rest().await;
        Trial { fired: fired.is_some(), status: run.status, before, after: sim.world().aws.anonymous_facts() }
    })
}

/// Returns how each run ended.
fn sweep(change: Change, mishap: Mishap, services: &[&'static str]) -> Vec<Status> {
    let clean = trial(change, None);
    assert_ne!(clean.before, clean.after);
    let mut statuses = Vec::new();
    for service in services {
        let trials = (0..).map(|call| {
            println!("{mishap:?} at call {call} to {service}");
            trial(change, Some(Rule::once(mishap, service, call)))
        });
        let tried = statuses.len();
        for faulty in trials.take_while(|faulty| faulty.fired) {
            assert_eq!(&faulty.after, if faulty.status == Status::Failed { &faulty.before } else { &clean.after });
            statuses.push(faulty.status);
        }
        assert!(statuses.len() > tried, "{mishap:?} never reached {service}");
    }
    statuses
}

/// With `only`, the fault meets those calls in place of the services'.
fn all_succeed(mishap: Mishap, only: Option<&'static str>) {
    for (change, services) in CHANGES {
        let statuses = sweep(change, mishap, if only.is_some() { only.as_slice() } else { services });
        assert_eq!(statuses.iter().position(|status| *status != Status::Succeeded), None, "{change:?}");
    }
}

#[test]
fn a_denial_at_any_call_leaves_everything_or_nothing() {
    for (change, services) in CHANGES {
        assert!(sweep(change, Mishap::Deny, services).contains(&Status::Failed));
    }
}

#[test]
fn a_lost_reply_to_any_call_changes_nothing() {
    all_succeed(Mishap::LoseReply, None);
}

#[test]
fn a_crash_before_any_call_changes_nothing() {
    all_succeed(Mishap::CrashBefore, None);
}

#[test]
fn a_crash_after_any_call_changes_nothing() {
    all_succeed(Mishap::CrashAfter, None);
}

#[test]
fn a_lost_reply_to_any_write_to_the_table_changes_nothing() {
    all_succeed(Mishap::LoseReply, Some("dynamodb:PutItem"));
}

#[test]
fn a_crash_after_any_write_to_the_table_changes_nothing() {
    all_succeed(Mishap::CrashAfter, Some("dynamodb:PutItem"));
}
