//! Requests that come twice, or late.

use serde_json::json;
use settle_core::{
    Kind, Time,
    api::{Door, Rejection, RunView, Status},
    desk::{Order, Request},
    ports::{Expect, Item, Write},
};
use settle_sim::{Sim, aws::EPOCH, sleep};

use crate::{door_support::*, support::*};

/// An event that is sent now.
fn event(sim: &Sim, order: Order, sequence: Option<i64>) -> Request {
    let sent_at = Some(Time((EPOCH.0 + sim.now()) / 1000 * 1000));
    Request { door: Door::EventBridge, sequence, sent_at, ..sim.request(NAME, order) }
}

fn apply_event(sim: &Sim, sequence: i64) -> Request {
    event(sim, sim.order(NAME, &one_role()), Some(sequence))
}

async fn deliver(sim: &Sim, request: &Request) -> Result<RunView, Rejection> {
    Ok(sim.follow(&sim.submit(request).await?).await)
}

#[test]
fn a_removal_without_a_sequence_outranks_an_earlier_event_that_has_one() {
    let removals: [fn(&Sim) -> Request; 3] = [
        |sim| sim.request(NAME, Order::Destroy),
        |sim| sim.request(NAME, Order::Release { force: false }),
        |sim| event(sim, Order::Destroy, None),
    ];
    for removal in removals {
        story(async |sim| {
            deliver(sim, &apply_event(sim, 1)).await.unwrap();
            let delayed = apply_event(sim, 2);
            sleep(2000).await;
            deliver(sim, &removal(sim)).await.unwrap();
            assert_eq!(deliver(sim, &delayed).await.unwrap_err().fault.kind, Kind::Conflict);
            assert_eq!(deliver(sim, &apply_event(sim, 2)).await.unwrap().status, Status::Succeeded);
        });
    }
}

#[test]
fn a_destroy_that_the_first_release_recorded_outranks_an_earlier_event_too() {
    story(async |sim| {
        deliver(sim, &apply_event(sim, 1)).await.unwrap();
        let delayed = apply_event(sim, 2);
        sleep(2000).await;
        destroy(sim).await;
        let item = sim.world().table.items().find(|item| item.key.partition == "deployments").cloned().unwrap();
        let body = with(&serde_json::from_str(&item.body).unwrap(), json!({"removedAt": null})).to_string();
        sim.world().table.write(&[Write::Put(Item { body, ..item }, Expect::Anything)]).unwrap();
        assert_eq!(deliver(sim, &delayed).await.unwrap_err().fault.kind, Kind::Conflict);
    });
}

#[test]
fn between_events_that_have_a_sequence_the_time_does_not_count() {
    story(async |sim| {
        let from_a_slow_clock = apply_event(sim, 3);
        deliver(sim, &apply_event(sim, 1)).await.unwrap();
        deliver(sim, &event(sim, Order::Destroy, Some(2))).await.unwrap();
        assert_eq!(deliver(sim, &from_a_slow_clock).await.unwrap().status, Status::Succeeded);
    });
}

async fn approved(sim: &Sim, order: &Order, digest: &str) -> RunView {
    deliver(sim, &Request { expect: Some(digest.into()), ..sim.request(NAME, order.clone()) }).await.unwrap()
}

#[test]
fn an_approved_request_that_has_succeeded_succeeds_again_with_no_changes() {
    story(async |sim| {
        let kept = with(&one_role(), json!({"options": {"retire": "manual"}}));
        let replaced = with(&kept, json!({"roles.app.namePrefix": "green-"}));
        for order in [sim.order(NAME, &kept), sim.order(NAME, &replaced), Order::Retire, Order::Destroy] {
            let plan = sim.plan(NAME, &order).await.unwrap();
            assert!(!plan.steps.is_empty());
            assert_eq!(approved(sim, &order, &plan.digest).await.status, Status::Succeeded);
            sleep(10_000).await;
            let (again, writes) = writes_of(sim, approved(sim, &order, &plan.digest)).await;
            assert_eq!((again.status, writes.0.len()), (Status::Succeeded, 0), "{:?}", again.error);
        }
    });
}

#[test]
fn an_approval_does_not_cover_another_spec_or_a_repair() {
    story(async |sim| {
        let order = sim.order(NAME, &one_role());
        let digest = sim.plan(NAME, &order).await.unwrap().digest;
        approved(sim, &order, &digest).await;
        let_writes_age().await;
        let other = sim.order(NAME, &with(&one_role(), json!({"options": {"onDrift": "ignore"}})));
        assert_eq!(error(&approved(sim, &other, &digest).await).kind, Kind::Conflict);
        detach_by_hand(sim, "app");
        sleep(2000).await;
        assert_eq!(error(&approved(sim, &order, &digest).await).kind, Kind::Conflict);
    });
}

#[test]
fn a_run_says_whether_its_plan_was_refused() {
    story(async |sim| {
        let is_refused = |run: &RunView| json!(run)["error"]["refused"] == true;
        let absent =
            json!({"functions": {"api": {"functionName": "absent", "role": settle_sim::account::LEGACY_ROLE}}});
        assert!(is_refused(&fails(sim, &absent).await));
        assert!(is_refused(&approved(sim, &sim.order(NAME, &one_role()), "0123").await));
        for action in ["iam:CreateRole", "iam:GetAccountSummary"] {
            always(sim, settle_sim::Mishap::Deny, action);
            assert!(!is_refused(&fails(sim, &one_role()).await));
        }
    });
}
