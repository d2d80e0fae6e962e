//! Plans and drift reports that take the installation several requests.

use serde_json::{Value, json};

use crate::{
    fixtures::*,
    harness::{Running, World},
};

const DRIFT: &str = "GET /v1/deployments/shop/drift";

fn unfinished(reads: usize) -> Value {
    let mut answer = error("internal", "AWS has not been read to the end");
    answer["error"]["progress"] = json!({"reads": reads, "remaining": 900 - reads});
    answer
}

fn slow_to_answer(route: &str) -> World {
    let world = World::new();
    for reads in [100, 200, 200, 300, 400, 500] {
        world.on(route, 503, unfinished(reads));
    }
    world.on(route, 200, new_role());
    world
}

#[test]
fn plan_and_drift_go_on_while_there_is_progress_and_show_it() {
    for (command, route, code) in [("plan shop.yaml --json", PLAN, 0), ("drift shop --json", DRIFT, 4)] {
        let ended = slow_to_answer(route).run(command);
        assert_eq!(ended.exits(code).says("500 reads made, at least 400 to go").json(), new_role());
    }
}

#[test]
fn so_does_an_apply_that_asks() {
    let world = slow_to_answer(PLAN);
    world.on(PUT, 202, run("succeeded"));
    let running = Running::on_terminal(world.command("apply shop.yaml"), 80, 24);
    crate::harness::until(|| world.seen(PLAN).len() == 7);
    running.until_it_says("[y/N]").type_line("y");
    running.end().exits(0).says("100 reads made");
}

#[test]
fn without_progress_the_command_gives_up() {
    let world = World::new();
    world.on(DRIFT, 503, unfinished(100));
    world.run("drift shop").exits(1).says("has not been read to the end");
    assert_eq!(world.seen(DRIFT).len(), 5);
}
