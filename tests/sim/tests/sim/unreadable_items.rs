//! An item that cannot be read holds up nothing but its own deployment.

use serde_json::json;
use settle_core::{
    api::Status,
    desk::Order,
    drift::Subject,
    ports::{Expect, Item, Key, Write},
    query,
};
use settle_sim::{Sim, sleep};

use crate::{door_support::*, support::*};

fn put_unreadable(sim: &Sim, partition: &str, sort: &str) {
    let key = Key { partition: partition.into(), sort: sort.into() };
    let item = Item { key, format: 1, revision: "r".into(), body: "not JSON".into(), expires_at: None };
    assert_eq!(sim.world().table.write(&[Write::Put(item, Expect::Anything)]), Ok(true));
}

#[test]
fn the_line_moves_past_an_unreadable_ticket_which_takes_no_turn() {
    story(async |sim| {
        sim.world().installation.max_concurrent_runs = 1;
        for sort in ["0#1", "0#2", "0#3"] {
            put_unreadable(sim, "line", sort);
        }
        start(sim, &one_role()).await;
        sleep(120_000).await;
        assert_eq!(latest_run(sim).status, Status::Succeeded);
        assert!(counted(sim, "UnreadableItems") > 0 && counted(sim, "ReaperSweeps") > 0);
    });
}

#[test]
fn a_cancel_frees_the_deployment_whose_ticket_is_unreadable() {
    story(async |sim| {
        sim.world().installation.max_concurrent_runs = 1;
        sim.submit(&sim.request("b", sim.order("b", &one_role()))).await.unwrap();
        let waiting = start(sim, &one_role()).await;
        let ticket =
            sim.world().table.items().find(|item| item.key.sort.ends_with(&format!("Z#{}", waiting.id))).cloned();
        put_unreadable(sim, "line", &ticket.unwrap().key.sort);
        sleep(120_000).await;
        sim.cancel(&waiting).await.unwrap().unwrap();
        assert_eq!(sim.follow(&waiting).await.status, Status::Cancelled);
        apply(sim, &one_role()).await;
    });
}

#[test]
fn the_reaper_attends_to_the_reminders_behind_an_unreadable_one() {
    story(async |sim| {
        put_unreadable(sim, "reminders", "0#1");
        let rule = settle_sim::Rule::always(settle_sim::Mishap::Deny, "events:PutEvents");
        sim.world().faults.rules.push(rule);
        apply(sim, &one_role()).await;
        sleep(300_000).await;
        assert!(!hits(sim).is_empty());
        assert_eq!(events(sim, "Run Finished").len(), 1);
    });
}

#[test]
fn drift_is_found_beside_unreadable_items() {
    story(async |sim| {
        apply(sim, &one_role()).await;
        let_writes_age().await;
        put_unreadable(sim, "deployments", "0");
        put_unreadable(sim, "drift", "1");
        let role = detach_by_hand(sim, "app");
        sleep(2000).await;
        check_on_schedule(sim).await;
        assert_eq!(events(sim, "Drift Detected").len(), 1);

        apply(sim, &one_role()).await;
        let_writes_age().await;
        put_unreadable(sim, &format!("target#role/{role}"), "watch#0");
        detach_by_hand(sim, "app");
        sleep(2000).await;
        sim.report_change(Subject::Role(role)).await;
        assert_eq!(events(sim, "Drift Detected").len(), 2);
    });
}

#[test]
fn lists_leave_out_only_what_is_unreadable() {
    story(async |sim| {
        for name in ["a", "c", "d"] {
            ends(sim, name, sim.order(name, &json!({})), Status::Succeeded).await;
        }
        let retired = ends(sim, "c", Order::Retire, Status::Succeeded).await;
        put_unreadable(sim, "deployments", "b");
        put_unreadable(sim, "deployment#c", &format!("run#{}", retired.id));
        for limit in [1, 2, 50] {
            let (mut names, mut token) = (Vec::new(), None::<String>);
            loop {
                let page = sim.probe(async |env| query::deployments(&env, token.as_deref(), limit).await).unwrap();
                names.extend(page.items.into_iter().map(|item| item.name));
                token = page.next_token;
                if token.is_none() {
                    break;
                }
            }
            assert_eq!(names, ["a", "c", "d"]);
        }
        assert_eq!(sim.probe(async |env| query::runs(&env, "c", None, 50).await).unwrap().items.len(), 1);
    });
}
