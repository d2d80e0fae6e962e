//! `--each` and `--account`.

use serde_json::{Value, json};

use crate::{
    fixtures::{plan, run, step},
    harness::{Running, World, until},
};

const SPEC: &str = "\
name: {join: [shop-, {var: stage}]}
account: {var: accountId}
roles: {app: {trust: [ec2.amazonaws.com]}}
";
const TARGETS: [(&str, &str); 3] = [("dev", "011111111111"), ("test", "222222222222"), ("prod", "333333333333")];
const CSV: &str = "stage,accountId\ndev,011111111111\ntest,222222222222\nprod,333333333333\n";
const APPLY: &str = "apply shop.yaml --each targets.csv";

fn route(method: &str, index: usize, rest: &str) -> String {
    let (stage, account) = TARGETS[index];
    format!("{method} /v1/accounts/{account}/deployments/shop-{stage}{rest}")
}

fn planned(index: usize, description: &str) -> Value {
    let (stage, account) = TARGETS[index];
    let after = json!({"arn": format!("arn:aws:iam::{account}:role/shop-{stage}-app-0000000{index}"), "description": description});
    let mut plan = plan(&[step("roles.app", "create", Value::Null, after)]);
    (plan["digest"], plan["account"], plan["region"]) =
        (json!(format!("d{index}")), json!(account), json!("eu-west-1"));
    plan
}

fn run_of(index: usize, status: &str) -> Value {
    let mut run = run(status);
    (run["deployment"], run["account"]) = (json!(format!("shop-{}", TARGETS[index].0)), json!(TARGETS[index].1));
    run
}

fn world() -> World {
    let world = World::new();
    world.write("shop.yaml", SPEC);
    world.write("targets.csv", CSV);
    world
}

fn with_plans() -> World {
    let world = world();
    for (index, description) in ["Serves dev", "Serves test", "Something else"].into_iter().enumerate() {
        world.on(&route("POST", index, "/plan"), 200, planned(index, description));
    }
    world
}

fn submitted(world: &World) -> Vec<String> {
    world.seen("PUT").iter().map(|put| put.route.rsplit('-').next().unwrap().to_owned()).collect()
}

#[test]
fn plans_that_differ_only_in_their_target_are_shown_once() {
    let world = with_plans();
    let ended = world.run("plan shop.yaml --each targets.csv --detailed-exitcode");
    ended.exits(4).prints("Plan for shop-dev in 011111111111").prints("The same for 1 more:\n  shop-test");
    ended.prints("Plan for shop-prod").prints("3 deployments to change, in 2 ways; 0 unchanged.");
    world.run("plan shop.yaml --each targets.csv --format markdown").exits(0).prints("The same for `shop-test`.");
    let items = &world.run("plan shop.yaml --each targets.csv --json").exits(0).json()["items"];
    assert_eq!([&items[2]["deployment"], &items[2]["digest"]], ["shop-prod", "d2"]);
}

#[test]
fn the_targets_are_the_same_however_they_were_saved() {
    let world = with_plans();
    let expected = world.run("plan shop.yaml --each targets.csv").exits(0).out.clone();
    let utf16 = format!("\u{feff}{}", CSV.replace(',', "\t"));
    let maps = TARGETS.map(|(stage, account)| json!({"stage": stage, "accountId": account}));
    for (file, contents) in [
        ("excel.CSV", format!("\u{feff}{}", CSV.replace('\n', ",\r\n") + ",,\r\n").into_bytes()),
        ("german.csv", CSV.replace(',', ";").into_bytes()),
        ("quoted.csv", format!("\n{}", CSV.replace("dev,", "\"dev\", ").trim_end()).into_bytes()),
        ("mac.csv", CSV.replace('\n', "\r").into_bytes()),
        ("unicode.tsv", utf16.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("targets.json", json!(maps).to_string().into_bytes()),
        (
            "targets.yaml",
            TARGETS.map(|(stage, id)| format!("- {{stage: {stage}, accountId: {id}}}\n")).concat().into_bytes(),
        ),
    ] {
        world.write(file, contents);
        assert_eq!(world.run(&format!("plan shop.yaml --each {file}")).exits(0).out, expected, "{file}");
    }
}

#[test]
fn a_bad_target_is_named_by_its_line_before_anything_is_sent() {
    let world = world();
    for (line, words) in [
        ("qa,11111111111", "leading zeros"),
        ("qa,1.23E+11", "a spreadsheet turned it"),
        ("qa,", "not an account id"),
        ("qa", "no value for"),
        ("qa,444444444444,more", "column 3 has a value and no name"),
        ("dev,444444444444", "so is that of targets.csv, line 2"),
    ] {
        world.write("targets.csv", format!("{CSV}\n{line}\n").replace('\n', "\r\n"));
        world.run(&format!("{APPLY} --yes")).exits(2).says("targets.csv, line 6").says(words);
    }
    for (contents, words) in [
        ("stage,accountId\n", "no targets"),
        ("stage,stage\na,b", "two columns"),
        (&format!("a\n{}", "b\n".repeat(10_001)), "the limit is 10000"),
    ] {
        world.write("targets.csv", contents);
        world.run(&format!("{APPLY} --yes")).exits(2).says(words);
    }
    world.write("targets.csv", CSV);
    for flags in ["--var stage=qa", "--expect d1", "--no-wait", "--name shop", "--parallel 0"] {
        world.run(&format!("{APPLY} --yes {flags}")).exits(2);
    }
    world.run(APPLY).exits(2).says("pass --yes");
    assert!(world.seen("").is_empty());
}

#[test]
fn a_column_that_is_refused_is_not_called_a_flag() {
    let world = world();
    for (column, words) in [("owner", "\"owner\" is given a value"), ("partition", "`partition` is built in")] {
        world.write("targets.csv", format!("stage,accountId,{column}\ndev,011111111111,aws\n"));
        let ended = world.run(&format!("{APPLY} --yes"));
        ended.exits(2).says("targets.csv, line 2").says(words);
        assert!(!ended.err.contains("--var"), "{}", ended.err);
    }
}

#[test]
fn it_asks_once_and_runs_the_first_alone_and_only_the_plans_that_were_shown() {
    let world = with_plans();
    world.on(&route("PUT", 0, ""), 202, run_of(0, "running")).on(
        &route("GET", 0, "/runs/r1"),
        200,
        run_of(0, "running"),
    );
    for index in [1, 2] {
        world.on(&route("PUT", index, ""), 202, run_of(index, "succeeded"));
    }
    let running = Running::on_terminal(world.command(APPLY), 120, 40);
    running.until_it_says("Apply these plans to 3 deployments?").type_line("y");
    running.until_it_says("making changes").until_it_says("not started");
    until(|| world.seen("GET").len() >= 2);
    assert_eq!(submitted(&world), ["dev"]);
    world.on(&route("GET", 0, "/runs/r1"), 200, run_of(0, "succeeded"));

    running.end().exits(0).prints("3 deployments applied.");
    let mut digests: Vec<_> = world.seen("PUT").into_iter().map(|put| put.query).collect();
    digests.sort();
    assert_eq!(digests, ["expect=d0", "expect=d1", "expect=d2"]);
}

#[test]
fn a_failure_starts_no_more_and_the_same_command_finishes_what_is_left() {
    let world = world();
    world.on(&route("POST", 0, "/plan"), 200, planned(0, "")).on(&route("POST", 0, "/plan"), 200, plan(&[]));
    world.on(&route("POST", 1, "/plan"), 200, planned(1, "")).on(&route("POST", 2, "/plan"), 200, planned(2, ""));
    world.on(&route("PUT", 1, ""), 202, run_of(1, "failed"));
    for index in 0..3 {
        world.on(&route("PUT", index, ""), 202, run_of(index, "succeeded"));
    }
    let ended = world.run(&format!("{APPLY} --yes --parallel 1 --json"));
    let items = &ended.exits(1).says("ec2:RunInstances was denied").json()["items"];
    assert_eq!([&items[0]["status"], &items[1]["status"], &items[2]["digest"]], ["succeeded", "failed", "d2"]);

    world.run(&format!("{APPLY} --yes --parallel 1")).exits(0).says("1 unchanged");
    assert_eq!(submitted(&world), ["dev", "test", "test", "dev", "prod"]);
}

#[test]
fn a_target_that_cannot_be_planned_starts_none() {
    let world = world();
    world.on(&route("POST", 0, "/plan"), 200, planned(0, "")).on(&route("POST", 2, "/plan"), 200, planned(2, ""));
    world.on(&route("POST", 1, "/plan"), 403, json!({"error": {"kind": "denied", "message": "not a member"}}));
    let ended = world.run(&format!("{APPLY} --yes --json"));
    ended.exits(2).says("shop-test:").says("not a member").says("1 of 3 could not be planned");
    assert_eq!((&ended.json()["items"][1]["error"]["kind"], submitted(&world).len()), (&json!("denied"), 0));
}

#[test]
fn ctrl_c_starts_no_more_even_if_the_run_had_committed() {
    let world = with_plans();
    world.on(&route("PUT", 0, ""), 202, run_of(0, "running")).on(
        &route("GET", 0, "/runs/r1"),
        200,
        run_of(0, "running"),
    );
    world.on(&route("POST", 0, "/runs/r1/cancel"), 202, run_of(0, "succeeded"));
    let running = Running::on_pipes(&mut world.command(&format!("{APPLY} --yes")));
    running.until_it_says("making changes").ctrl_c();
    running.end().exits(1).says("Cancelling").prints("1 succeeded, 0 did not, and 2 did not start");
    assert_eq!(submitted(&world), ["dev"]);
}

#[test]
fn account_confines_any_command() {
    let world = world();
    let listed = json!({"name": "shop", "account": "222222222222", "region": "eu-west-1", "spec": null, "outputs": {}, "retiring": []});
    world.on("GET /v1/accounts/222222222222/deployments", 200, json!({"items": [listed]}));
    world.run("list --account 222222222222").exits(0).prints("222222222222  eu-west-1");
    world.run("list --account 2222").exits(2).says("12 digits");
}
