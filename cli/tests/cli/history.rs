//! `outputs`, `diff`, `logs`, `rollback`, and the other forms of `plan` and `drift`.

use serde_json::{Value, json};

use crate::{
    fixtures::{PLAN, RUNS, at, new_role, plan, run},
    harness::{Running, World},
};

const SPEC: &str = "GET /v1/deployments/shop/spec";
const ROLLBACK: &str = "POST /v1/deployments/shop/rollback";

fn deployment(name: &str) -> Value {
    json!({"name": name, "spec": null, "outputs": run("succeeded")["outputs"], "retiring": []})
}

#[test]
fn outputs_prints_one_bare_value_or_says_what_there_is() {
    let world = World::new();
    world.on("GET /v1/deployments/shop", 200, deployment("shop"));
    world.run("outputs shop").exits(0).prints("instances.web.privateIps");
    assert_eq!(world.run("outputs shop instances.web.ids").out, "i-1\ni-2\n");
    assert_eq!(world.run("outputs shop instances.web.ids.1").out, "i-2\n");
    assert_eq!(world.run("outputs shop instances.web.ids --json").json(), json!(["i-1", "i-2"]));
    world.run("outputs shop instances.db.ids").exits(2).says("there are: web");
}

#[test]
fn status_says_until_when_something_is_kept() {
    let mut shop = deployment("shop");
    shop["retiring"] = json!(["role/blue"]);
    shop["kept"] = json!([{"resource": "roles.app", "id": "role/blue", "until": at(30), "lastUsed": at(5)}]);
    let world = World::new();
    world.on("GET /v1/deployments/shop", 200, shop).on(crate::fixtures::RUN, 200, run("succeeded"));
    world.on(RUNS, 200, json!({"items": [run("succeeded")]}));
    world.run("status shop").exits(0).prints("role/blue  kept until 2026-01-01T00:00:30Z; put off");
}

#[test]
fn diff_shows_only_what_differs() {
    let spec = |action: &str, extra: Value| {
        let document = json!({"Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"}]});
        let role = json!({"description": "same", "inlinePolicies": {"own": document}});
        json!({"run": "r1", "spec": {"options": {"settle": 8}, "roles": {"app": role}, "policies": extra}})
    };
    let world = World::new();
    world.on(SPEC, 200, spec("s3:GetObject", json!({"old": {"name": "x"}}))).on(
        SPEC,
        200,
        spec("s3:PutObject", Value::Null),
    );
    let ended = world.run("diff shop r1");
    ended.exits(0).prints("- policies.old").prints("~ roles.app").prints("s3:GetObject → s3:PutObject");
    assert!(!ended.out.contains("same") && !ended.out.contains("options"), "{}", ended.out);
    assert_eq!(world.seen(SPEC).iter().map(|request| &*request.query).collect::<Vec<_>>(), ["run=r1", ""]);
    world.run("diff shop r1 r2").exits(0).prints("The specs are the same.");
}

#[test]
fn logs_reads_past_an_empty_page_and_cannot_control_the_terminal() {
    let line =
        json!({"time": at(1), "level": "WARN", "function": "plan", "message": "a\u{1b}[2J", "fields": {"step": 3}});
    let (world, logs) = (World::new(), "GET /v1/deployments/shop/runs/r1/logs");
    world.on(logs, 200, json!({"items": [], "nextToken": "t/1"})).on(logs, 200, json!({"items": [line]}));
    world.run("logs shop --run r1").exits(0).prints("WARN plan a\\u{1b}[2J step=3");
    assert_eq!(world.seen(logs)[1].query, "nextToken=t%2F1");
}

#[test]
fn a_rollback_shows_its_plan_first_and_needs_consent() {
    let world = World::new();
    world.on(SPEC, 200, json!({"run": "r0", "spec": {}})).on(PLAN, 200, new_role()).on(ROLLBACK, 202, run("succeeded"));
    world.run("rollback shop").exits(2).says("Plan for shop").says("pass --yes");
    assert!(world.seen(ROLLBACK).is_empty());
    world.run("rollback shop --yes --to r0 --skip-bake").exits(0).says("the spec of run r0").says("Plan for shop");

    let asking = Running::on_terminal(world.command("rollback shop"), 100, 40);
    asking.until_it_says("[y/N]").type_line("y");
    asking.end().exits(0);
    let queries: Vec<_> = world.seen(ROLLBACK).into_iter().map(|request| request.query).collect();
    assert_eq!(queries, ["to=r0&skipBake=true", "expect=d1"]);
}

#[test]
fn plan_takes_a_name_with_destroy_or_retire() {
    let world = World::new();
    world.on(PLAN, 200, new_role());
    world.run("plan --destroy shop").exits(0).prints("Digest: d1");
    world.run("plan shop --retire --detailed-exitcode").exits(4);
    assert_eq!(
        world.seen(PLAN).iter().map(|request| &*request.query).collect::<Vec<_>>(),
        ["action=destroy", "action=retire"]
    );
    world.run("plan --destroy shop.yaml").exits(2).says("not a file");
}

#[test]
fn drift_of_all_goes_on_past_a_deployment_that_cannot_be_checked() {
    let world = World::new();
    world.on("GET /v1/deployments", 200, json!({"items": [deployment("a"), deployment("b")]}));
    world.on("GET /v1/deployments/a/drift", 403, json!({"error": {"kind": "denied", "message": "not yours"}}));
    world.on("GET /v1/deployments/b/drift", 200, new_role()).on("GET /v1/deployments/b/drift", 200, plan(&[]));
    let items = &world.run("drift --all --json").exits(4).json()["items"];
    assert_eq!(
        (&items[0]["error"]["kind"], &items[1]["name"], &items[1]["digest"]),
        (&json!("denied"), &json!("b"), &json!("d1"))
    );
    world.run("drift --all").exits(1).prints("0 drifted, 1 not checked");
    for usage in ["drift", "drift --all shop", "drift --all --repair", "drift shop --yes"] {
        world.run(usage).exits(2);
    }
}
