use serde_json::{Value, json};

use crate::{
    fixtures::*,
    harness::{Running, World},
};

#[test]
fn a_plan_shows_fields_and_policy_changes_by_statement() {
    let world = World::new();
    let before = json!({"tags": {"stage": "dev"}, "document": {"Statement": [
        {"Sid": "Read", "Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": "*"},
        {"Effect": "Allow", "Action": ["sqs:SendMessage", "sns:Publish"], "Resource": ["*"]},
        {"Effect": "Deny", "Action": "s3:*", "Resource": "*", "Condition": {"Bool": {"aws:SecureTransport": false}}},
    ]}});
    let after = json!({"tags": {"stage": "prod"}, "document": {"Statement": [
        {"Effect": "Allow", "Action": ["sns:Publish", "sqs:SendMessage"], "Resource": "*"},
        {"Sid": "Read", "Effect": "Allow", "Action": ["s3:GetObject", "s3:PutObject"], "Resource": "*"},
    ]}});
    world.on(PLAN, 200, plan(&[step("policies.read", "update", before, after)]));
    let expected = "\
Plan for shop

policies.read
  ~ update it (the spec changed)
      ~ tags.stage: dev → prod
        document:
          ~ statement Read
              Effect: Allow
              Action: s3:GetObject
            - Action: s3:ListBucket
            + Action: s3:PutObject
              Resource: *
          - statement
            - Effect: Deny
            - Action: s3:*
            - Resource: *
            - Condition.Bool.aws:SecureTransport: false
            1 statement unchanged

Plan: 1 to update.
Digest: d1
";
    assert_eq!(world.run("plan shop.yaml").exits(0).out, expected);
}

#[test]
fn replacements_and_terminations_stand_out_without_colour() {
    let world = World::new();
    let replace = step("roles.app", "replace", json!({"name": "a"}), json!({"name": "b"}));
    world.on(
        PLAN,
        200,
        plan(&[replace, step("instances.web", "terminate", json!({"ids": ["i-1", "i-2"]}), Value::Null)]),
    );
    let ended = world.run("plan shop.yaml");
    ended.prints("roles.app  REPLACE").prints("instances.web  TERMINATE");
    ended.prints("1 to replace, 2 to terminate.\n  REPLACE roles.app\n  TERMINATE instances.web\n");
}

#[test]
fn deleting_an_inline_policy_does_not_read_as_deleting_its_role() {
    let world = World::new();
    let delete = |resource, before| step(resource, "delete", before, Value::Null);
    world.on(PLAN, 200, plan(&[delete("roles.a", json!({"name": "inline"})), delete("roles.b", json!({"arn": "b"}))]));
    world.run("plan shop.yaml").prints("roles.a\n").prints("roles.b  DELETE").prints("\n  DELETE roles.b\n");
}

#[test]
fn changes_and_drift_exit_4_and_their_absence_0() {
    let world = World::new();
    let drift = "GET /v1/deployments/shop/drift";
    world.on(PLAN, 200, new_role()).on(PLAN, 200, plan(&[])).on(drift, 200, new_role()).on(drift, 200, plan(&[]));
    assert_eq!(world.run("plan shop.yaml --detailed-exitcode --json").exits(4).json(), new_role());
    world.run("plan shop.yaml --detailed-exitcode").exits(0).prints("No changes");
    world.run("drift shop").exits(4).prints("shop has drifted");
    world.run("drift shop").exits(0).prints("No drift");
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let world = World::new();
    world.on(PLAN, 200, new_role());
    let shown = |variables: &[(&str, &str)]| {
        let mut command = world.command("apply shop.yaml --expect other");
        command.envs(variables.iter().copied());
        Running::on_terminal(command, 80, 24).end().exits(2).says("shop-app").err.clone()
    };
    assert!(shown(&[]).contains("\u{1b}[32m"));
    assert!(!shown(&[("NO_COLOR", "1")]).contains('\u{1b}'));
}

#[test]
fn text_from_the_server_cannot_steer_the_terminal() {
    let world = World::new();
    let poisoned = |value: Value| {
        let words = ["roles.app", "shop-app", "create role", WAIT, "was denied", "req-7", "role/ci", "spec changed"];
        let poison = |text: String, word: &str| text.replace(word, &format!(r"{word}\u001b[2J\u009b\r\u202e"));
        words.into_iter().fold(value.to_string(), poison)
    };
    world.on(PLAN, 200, poisoned(new_role())).on(PUT, 202, poisoned(run("running")));
    world.on(RUN, 200, poisoned(run("stuck"))).on(RUNS, 200, poisoned(page(&[run("stuck")], None)));
    world.on("GET /v1/info", 200, poisoned(json!({"roles.app": "shop-app"})));
    for command in
        ["plan shop.yaml", "apply shop.yaml --yes", "status shop", "status shop --timeline", "runs shop", "info"]
    {
        for flag in ["", "--json"] {
            let ended = world.run(&format!("{command} {flag}"));
            let all = ended.out + &ended.err;
            assert!(all.contains("[2J") && !all.contains(['\u{1b}', '\u{9b}', '\r', '\u{202e}']), "{command}: {all:?}");
        }
    }
}

#[test]
fn status_shows_the_latest_run_and_what_waits_to_be_retired() {
    let world = World::new();
    let deployment = json!({"name": "shop", "spec": null, "outputs": {}, "retiring": ["role/old"]});
    world.on(RUNS, 200, page(&[run("failed")], None)).on(RUN, 200, run("failed"));
    world.on("GET /v1/deployments/shop", 200, deployment);
    world.run("status shop").exits(1).prints("✗ launch (failed, 4 attempts)").prints("was denied").prints("role/old");
}

#[test]
fn the_timeline_draws_work_and_waits_to_scale() {
    let world = World::new();
    let mut twins = run("succeeded");
    twins["steps"].as_array_mut().unwrap().push(launch("done"));
    world.on(RUN, 200, twins);
    let ended = world.run("status shop --run r1 --timeline");
    let launch = ended.exits(0).out.lines().find(|line| line.starts_with("instances.web")).unwrap();
    let cells = |cell| launch.split('│').nth(1).unwrap().matches(cell).count();
    assert_eq!((cells(' '), cells('█'), cells('░')), (18, 18, 53), "{launch}");
    ended.prints(&format!("6.0 s  {WAIT}"));
}

#[test]
fn lists_read_every_page_up_to_their_limit() {
    let world = World::new();
    let list = "GET /v1/deployments";
    let named = |name| json!({"name": name, "spec": null, "outputs": {}, "retiring": [], "latestRun": run("failed")});
    world.on(list, 200, page(&[named("a")], Some("t/1"))).on(list, 200, page(&[named("b")], None));
    world.run("list").exits(0).prints("a     failed  apply").prints("b     failed  apply");
    assert_eq!(world.seen(list)[1].query, "limit=100&nextToken=t%2F1");

    world.on(RUNS, 200, page(&[run("failed")], Some("more")));
    assert_eq!(world.run("runs shop --limit 3 --json").exits(0).json()["items"].as_array().unwrap().len(), 3);
}

#[test]
fn a_usage_error_cannot_steer_the_terminal() {
    let world = World::new();
    let poison = "x\u{1b}[2J\u{9b}\u{202e}";
    for arguments in
        ["status POISON", "POISON", "list --POISON", "runs a --limit POISON", "retire a --idempotency-key POISON"]
    {
        let ended = Running::on_terminal(world.command(&arguments.replace("POISON", poison)), 80, 24).end();
        let shown = &ended.exits(2).err;
        assert!(!shown.contains("\u{1b}[2J") && !shown.contains(['\u{9b}', '\u{202e}']), "{arguments}: {shown:?}");
    }
}

#[test]
fn status_says_when_the_last_drift_check_failed() {
    let world = World::new();
    let check = json!({"at": at(30), "result": "failed", "error": {"kind": "denied", "message": "iam:GetRole failed"}});
    let deployment = json!({"name": "shop", "spec": null, "outputs": {}, "retiring": [], "lastDriftCheck": check});
    world.on(RUNS, 200, page(&[run("succeeded")], None)).on(RUN, 200, run("succeeded"));
    world.on("GET /v1/deployments/shop", 200, deployment);
    world
        .run("status shop")
        .exits(0)
        .prints("drift check, at 2026-01-01T00:00:30Z, failed")
        .prints("iam:GetRole failed");
}
