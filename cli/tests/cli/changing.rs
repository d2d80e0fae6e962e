use serde_json::json;

use crate::{
    fixtures::*,
    harness::{Running, World},
};

#[test]
fn apply_sends_the_spec_as_written_with_its_vars_and_follows_the_run() {
    let world = World::new();
    world.on(PUT, 202, run("queued")).on(RUN, 200, run("running")).on(RUN, 200, run("running"));
    world.on(RUN, 200, run("succeeded"));
    let mut command = world.command("apply shop.yaml --yes --expect d1 --var");
    let ended = crate::harness::run(command.arg("stage=a b&c=d+"));
    ended.exits(0).prints("shop: apply succeeded in 10.0 s").prints("instances.web.ids         i-1 i-2");
    assert_eq!(ended.err.matches(&format!("instances.web: launch: waiting: {WAIT}")).count(), 1);

    let put = &world.seen(PUT)[0];
    let envelope = serde_json::json!({"spec": SPEC, "vars": {"stage": "a b&c=d+"}, "files": {}});
    assert_eq!((&*put.body, &*put.query), (&*envelope.to_string(), "expect=d1"));
    assert!(put.headers["authorization"].to_str().unwrap().contains("/eu-west-1/execute-api/aws4_request"));
    assert!(world.seen(PLAN).is_empty());
}

#[test]
fn a_name_built_from_the_region_is_resolved_at_the_installation() {
    let world = World::new();
    world.write("shop.yaml", SPEC.replace("name: shop", "name: {join: [shop-, {var: region}]}"));
    world.on(
        "GET /v1/info",
        200,
        json!({"account": {"id": "123456789012", "region": "eu-west-1", "partition": "aws"}}),
    );
    world.on("POST /v1/deployments/shop-eu-west-1/plan", 200, new_role());
    world.run("plan shop.yaml").exits(0).prints("Plan for shop-eu-west-1");
}

#[test]
fn each_ending_has_its_exit_code_and_json_is_the_run_as_it_came() {
    for (status, code) in [("succeeded", 0), ("failed", 1), ("cancelled", 1), ("stuck", 3), ("superseded", 5)] {
        let world = World::new();
        let mut last = run(status);
        last["fromANewerVersion"] = json!(true);
        world.on(PUT, 202, run("queued")).on(RUN, 200, &last);
        assert_eq!(world.run("apply shop.yaml --yes --json").exits(code).json(), last);
    }
}

#[test]
fn a_failure_shows_its_cause_its_hint_what_was_undone_and_what_is_left() {
    let world = World::new();
    world.on(PUT, 202, run("queued")).on(RUN, 200, run("stuck"));
    let ended = world.run("apply shop.yaml --yes");
    ended.exits(3).says("error: instances.web: ec2:RunInstances was denied").says("hint: allow ec2:RunInstances");
    ended
        .says("UnauthorizedOperation, request req-7")
        .says("Rolled back\n  roles.app: create role")
        .says("until an apply or a destroy clears it")
        .says("role shop-app");
    assert!(!ended.out.contains("as it was") && !ended.out.contains("Outputs"));
}

#[test]
fn without_a_terminal_apply_and_destroy_need_yes() {
    let world = World::new();
    world.run("apply shop.yaml").exits(2).says("--yes");
    world.run("destroy shop").exits(2).says("--yes");
    assert!(world.seen("").is_empty());
}

#[test]
fn on_a_terminal_the_plan_that_was_shown_is_the_one_applied() {
    for (command, route, query) in
        [("apply shop.yaml", PUT, ""), ("destroy shop", "DELETE /v1/deployments/shop", "action=destroy")]
    {
        let world = World::new();
        world.on(PLAN, 200, new_role()).on(route, 202, run("succeeded"));
        let running = Running::on_terminal(world.command(command), 80, 24);
        running.until_it_says("[y/N]");
        assert!(world.seen(route).is_empty());
        running.type_line("yes");
        running.end().exits(0).says("shop-app");
        assert_eq!((&*world.seen(PLAN)[0].query, &*world.seen(route)[0].query), (query, "expect=d1"));
    }
}

#[test]
fn anything_but_yes_changes_nothing() {
    let world = World::new();
    world.on(PLAN, 200, new_role());
    let running = Running::on_terminal(world.command("apply shop.yaml"), 80, 24);
    running.until_it_says("[y/N]").type_line("");
    running.end().exits(1).says("nothing was changed");
    Running::on_terminal(world.command("apply shop.yaml --expect d0"), 80, 24).end().exits(2).says("not d0");
    assert!(world.seen(PUT).is_empty());
}

#[test]
fn an_empty_plan_is_applied_without_a_question() {
    let world = World::new();
    world.on(PLAN, 200, plan(&[])).on(PUT, 202, run("succeeded"));
    Running::on_terminal(world.command("apply shop.yaml"), 80, 24).end().exits(0).says("No changes");
    assert_eq!(world.seen(PUT)[0].query, "expect=d1");
}

#[test]
fn a_submission_is_repeated_under_the_same_key() {
    let world = World::new();
    world.on(PUT, 504, "timeout").on(PUT, 429, "slow down").on(PUT, 202, run("queued"));
    world.run("apply shop.yaml --yes --no-wait").exits(0).prints("settle status shop --run r1 --follow");
    world.run("apply shop.yaml --yes --no-wait").exits(0);
    let keys: Vec<_> = world.seen(PUT).iter().map(|put| put.headers["idempotency-key"].clone()).collect();
    assert!(keys.len() == 4 && keys[0] == keys[1] && keys[1] == keys[2] && keys[2] != keys[3], "{keys:?}");
    assert!(world.seen(RUN).is_empty());
}

#[test]
fn a_submission_that_may_have_landed_is_not_called_a_failure() {
    let world = World::new();
    world.on(PUT, 504, "timeout");
    world.run("apply shop.yaml --yes").exits(6).says("may have been accepted").says("settle status shop --follow");
}

#[test]
fn a_refusal_by_the_server_is_not_repeated_and_points_into_the_file() {
    let world = World::new();
    let mut refusal = error("invalid", "wrong partition");
    let place = json!({"line": 5, "column": 13, "offset": SPEC.find("ec2").unwrap(), "length": 3});
    refusal["error"]["problems"] = json!([{"path": "roles.app.trust", "message": "wrong partition", "place": place}]);
    world.on(PUT, 400, refusal);
    world.run("apply shop.yaml --yes").exits(2).says("[shop.yaml:5:13]").says("trust: [ec2.amazonaws.com]");
    assert_eq!(world.seen(PUT).len(), 1);
}

#[test]
fn retire_and_release_start_runs_without_needing_yes() {
    let world = World::new();
    let (retire, release) = ("POST /v1/deployments/shop/retire", "POST /v1/deployments/shop/release");
    world.on(retire, 202, run("queued")).on(release, 202, run("queued")).on(RUN, 200, run("succeeded"));
    world.run("retire shop --idempotency-key k1").exits(0);
    world.run("release shop --force").exits(0);
    assert_eq!(world.seen(retire)[0].headers["idempotency-key"], "k1");
    assert_eq!(world.seen(release)[0].query, "force=true");
}

#[test]
fn cancel_stops_the_run_under_way_and_names_the_one_behind_it() {
    let world = World::new();
    let mut queued = run("queued");
    queued["id"] = json!("r2");
    world.on(RUNS, 200, page(&[queued, run("running")], None));
    world.on(CANCEL, 202, run("rolling_back")).on(RUN, 200, run("cancelled"));
    world.run("cancel shop").exits(0).prints("cancelled").says("--run r2");
}

#[test]
fn cancel_is_refused_after_the_commit_and_when_nothing_runs() {
    let world = World::new();
    world.on(RUNS, 200, page(&[run("succeeded")], None)).on(CANCEL, 409, error("conflict", "the run has committed"));
    world.run("cancel shop").exits(2).says("no run under way");
    world.run("cancel shop --run r1").exits(2).says("has committed");
}

#[test]
fn a_run_whose_plan_was_refused_exits_2_and_its_status_still_exits_1() {
    let world = World::new();
    let mut refused = run("failed");
    refused["steps"] = json!([]);
    refused["error"] = json!({"kind": "invalid", "message": "function api does not exist", "refused": true});
    world.on(PUT, 202, run("queued")).on("DELETE /v1/deployments/shop", 202, run("queued")).on(RUN, 200, &refused);
    assert_eq!(world.run("apply shop.yaml --yes --json").exits(2).json(), refused);
    world.run("destroy shop --yes").exits(2).prints("Its plan was refused");
    world.run("status shop --run r1").exits(1);
}

#[test]
fn an_empty_plan_leaves_another_digest_for_the_installation_to_judge() {
    let world = World::new();
    world.on(PLAN, 200, plan(&[])).on(PUT, 202, run("succeeded"));
    Running::on_terminal(world.command("apply shop.yaml --expect d0"), 80, 24).end().exits(0);
    assert_eq!(world.seen(PUT)[0].query, "expect=d0");
}
