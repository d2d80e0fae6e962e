use std::time::Duration;

use serde_json::{Value, json};
use settle_cli::pause_before_poll;

use crate::{
    fixtures::*,
    harness::{Running, World, until},
};

const REATTACH: &str = "settle status shop --run r1 --follow";

fn waiting_apply(world: &World) -> Running {
    world.on(PUT, 202, run("running"));
    let running = Running::on_pipes(&mut world.command("apply shop.yaml --yes --json"));
    running.until_it_says(WAIT);
    running
}

#[test]
fn the_first_ctrl_c_cancels_and_follows_the_rollback() {
    let world = World::new();
    world.on(RUN, 200, run("running")).on(CANCEL, 202, run("rolling_back"));
    let running = waiting_apply(&world);
    running.ctrl_c();
    running.until_it_says("rolling back");
    world.on(RUN, 200, run("cancelled"));
    assert_eq!(running.end().exits(1).json()["status"], "cancelled");
    assert_eq!(world.seen(CANCEL).len(), 1);
}

#[test]
fn the_second_ctrl_c_detaches() {
    let world = World::new();
    world.on(RUN, 200, run("running")).on(CANCEL, 202, run("rolling_back"));
    let running = waiting_apply(&world);
    running.ctrl_c();
    running.until_it_says("rolling back").ctrl_c();
    assert_eq!(running.end().exits(130).says(REATTACH).json()["reattach"], REATTACH);
}

#[test]
fn a_ctrl_c_after_the_commit_says_so_and_sees_the_run_out() {
    let world = World::new();
    world.on(RUN, 200, run("running")).on(CANCEL, 409, error("conflict", "the run has committed"));
    let running = waiting_apply(&world);
    running.ctrl_c();
    running.until_it_says("Not cancelled: the run has committed");
    world.on(RUN, 200, run("succeeded"));
    running.end().exits(0);
}

#[test]
fn ctrl_c_in_status_never_cancels() {
    let world = World::new();
    world.on(RUN, 200, run("running"));
    let running = Running::on_pipes(&mut world.command("status shop --run r1 --follow"));
    running.until_it_says(WAIT).ctrl_c();
    running.end().exits(130);
    assert!(world.seen(CANCEL).is_empty());
}

#[test]
fn expired_credentials_are_renewed_once_and_then_end_the_watch() {
    let world = World::new();
    let expired = json!({"message": "The security token included in the request is expired"});
    world.on(PUT, 202, run("running")).on(RUN, 403, expired);
    let ended = world.run("apply shop.yaml --yes --json --region eu-west-2");
    ended.exits(6).says("is expired").says("aws sso login").says(&format!("{REATTACH} --region eu-west-2"));
    assert_eq!(ended.json()["error"]["kind"], "credentials");
    assert_eq!(world.seen(RUN).len(), 2);
}

#[test]
fn a_lost_network_is_said_at_once_and_ends_the_watch_if_it_stays_lost() {
    let mut world = World::new();
    world.on(RUN, 200, run("running"));
    let running = waiting_apply(&world);
    world.stop_serving();
    let ended = running.end();
    ended.exits(6).says("Lost contact").says("settle sandbox up");
    assert_eq!(ended.err.matches(REATTACH).count(), 2, "once at the first miss and once at the end");
}

#[test]
fn a_step_that_ended_before_the_commit_is_logged_before_it() {
    let (world, mut committed) = (World::new(), run("running"));
    (committed["phase"], committed["steps"][1]["status"]) = (json!("retire"), json!("done"));
    world.on(PUT, 202, run("running")).on(RUN, 200, committed).on(RUN, 200, run("succeeded"));
    let ended = world.run("apply shop.yaml --yes");
    let (before, after) = ended.exits(0).err.split_once("committed").unwrap();
    assert!(before.matches(": done").count() == 2 && !after.contains(": done"), "{}", ended.err);
}

#[test]
fn a_phase_is_named_after_work_only_if_the_run_has_such_work() {
    let with = |status: &str, phase: &str, steps: Value| {
        let mut run = run(status);
        (run["phase"], run["steps"]) = (json!(phase), steps);
        run
    };
    let mut removal = launch("pending");
    removal["action"] = json!("terminate");
    for (under_way, expected) in [
        (with("running", "retire", json!([launch("done")])), "] committed\n"),
        (with("running", "retire", json!([launch("done"), removal])), "] committed, removing what is old\n"),
        (with("rolling_back", "rollBack", json!([])), "] stopping, with nothing to undo\n"),
        (run("rolling_back"), "] rolling back\n"),
    ] {
        let world = World::new();
        world.on(PUT, 202, under_way).on(RUN, 200, run("succeeded"));
        let ended = world.run("apply shop.yaml --yes");
        assert!(ended.exits(0).err.contains(expected), "{}", ended.err);
    }
}

#[test]
fn a_blip_does_not_end_the_watch() {
    let world = World::new();
    world.on(PUT, 202, run("running")).on(RUN, 502, "<html>").on(RUN, 200, run("succeeded"));
    world.run("apply shop.yaml --yes").exits(0).says("Lost contact").says("Contact is back");
}

#[test]
fn the_live_board_fits_a_small_terminal_and_puts_waits_first() {
    let world = World::new();
    let mut large = run("running");
    let step = |index| {
        let mut step = launch(if index == 39 { "waiting" } else { "done" });
        step["resource"] = json!(format!("instances.n{index}"));
        step
    };
    large["steps"] = (0..40).map(step).collect::<Value>();
    world.on(PUT, 202, &large).on(RUN, 200, &large);
    let running = Running::on_terminal(world.command("apply shop.yaml --yes"), 50, 10);
    running.until_it_says("instances.n39").until_it_says("EC2 cannot see").until_it_says("and 35 more");
    until(|| !world.seen(RUN).is_empty());
    world.on(RUN, 200, run("succeeded"));
    running.end().exits(0).says("39 of 40 steps");
}

#[test]
fn polls_are_brisk_at_first_and_near_the_end_and_slower_for_long_or_large_runs() {
    let pause = |run: &Value, age, quiet| {
        let run = serde_json::from_value(run.clone()).unwrap();
        pause_before_poll(&run, Duration::from_secs(age), Duration::from_secs(quiet)).as_millis()
    };
    let large = |status| {
        let mut large = run("running");
        large["steps"] = json!(vec![launch(status); 300]);
        large
    };
    assert_eq!(pause(&run("queued"), 0, 0), 75);
    assert_eq!(pause(&run("running"), 8, 8), 200);
    let mut far_from_the_end = run("running");
    far_from_the_end["steps"][0]["status"] = json!("pending");
    assert_eq!(pause(&far_from_the_end, 8, 8), 750);
    assert_eq!(pause(&run("running"), 900, 900), 3000);
    assert_eq!(pause(&large("waiting"), 8, 0), 800);
    assert_eq!(pause(&large("done"), 900, 0), 200);
}
