//! What does not fit the terminal is wrapped, or said to be left out.

use serde_json::{Value, json};

use crate::{
    fixtures::*,
    harness::{Running, World},
};

const RESOURCE: &str = "instanceProfiles.a-profile-with-a-rather-long-key";
const REASON: &str = "EC2 cannot see the profile yet, which was created a moment ago and given its role since";

fn with_long_words(status: &str) -> Value {
    let mut run = run(status);
    run["steps"][1]["resource"] = json!(RESOURCE);
    run["steps"][1]["summary"] = json!("launch instance 1 of 2 in subnet-0123456789abcdef0");
    run["steps"][1]["waitingFor"] = json!(REASON);
    run
}

fn shown_in_80_columns(world: &World, arguments: &str) -> String {
    let mut command = world.command(arguments);
    command.env("NO_COLOR", "1");
    Running::all_on_terminal(command, 80, 24).end().exits(0).err.clone()
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_live_board_shows_a_name_and_the_reason_for_its_wait_whole() {
    let world = World::new();
    world.on(PUT, 202, with_long_words("running")).on(RUN, 200, run("succeeded"));
    let shown = unwrapped(&shown_in_80_columns(&world, "apply shop.yaml --yes"));
    assert!(shown.contains(RESOURCE) && shown.contains(REASON), "{shown}");
}

#[test]
fn the_timeline_shows_each_step_whole() {
    let world = World::new();
    world.on(RUN, 200, with_long_words("succeeded"));
    let shown = shown_in_80_columns(&world, "status shop --run r1 --timeline");
    assert!(unwrapped(&shown).contains(&format!("{RESOURCE}: launch instance 1 of 2 in subnet-0123456789abcdef0")));
    assert!(unwrapped(&shown).contains(REASON) && shown.lines().all(|line| line.chars().count() <= 80), "{shown}");
}

#[test]
fn a_table_names_the_columns_that_it_leaves_out() {
    let world = World::new();
    world.on(RUNS, 200, page(&[run("succeeded")], None));
    let shown = shown_in_80_columns(&world, "runs shop");
    assert!(shown.contains("Too narrow for BY") && shown.contains("--json"), "{shown}");
    assert!(!world.run("runs shop").prints("role/ci").out.contains("narrow"));
}
