//! What an administrator relies on: logs, metrics, the pause, and installations side by side.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{Delay, Deployment, Effect, Faults, IMAGE, Rule, Sandbox, eventually};

use super::support::{
    Listener, Resource, Response, SIGNATURE, Stack, assert_mentions, call, colours, ended, execution, invoke, put,
    put_event, role_spec, runs, set_variable, succeeds, text,
};

/// A multiple of three bytes, so that its base64 is the same wherever it starts a text.
const USER_DATA: &str = "hunter2-pass";
const USER_DATA_BASE64: &str = "aHVudGVyMi1wYXNz";

fn fleet(shop: &Deployment) -> Value {
    let mut spec = role_spec(shop, "blue");
    spec["roles"]["app"]["trust"] = json!(["ec2.amazonaws.com"]);
    spec["instanceProfiles"] = json!({"app": {"role": "app"}});
    let web = json!({"instanceProfile": "app", "imageId": IMAGE, "instanceType": "t3.micro", "userData": USER_DATA});
    spec["instances"] = json!({"web": web});
    spec
}

/// The functions' own lines, without those that Lambda adds.
async fn log_lines(sandbox: &Sandbox) -> Vec<Value> {
    let is_lambdas = |line: &String| ["START ", "END ", "REPORT "].iter().any(|word| line.starts_with(word));
    let lines = sandbox.logs("").await.into_iter().filter(|line| !is_lambdas(line) && !line.is_empty());
    lines.map(|line| serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}

#[tokio::test]
async fn logs_are_json_with_the_run_and_nothing_shows_a_response_url_or_user_data() {
    let sandbox = Sandbox::private(&[]);
    let shop = sandbox.deployment("secrets");
    let (mut listener, resource, spec) = (Listener::new(&shop).await, Resource::new(&shop).await, fleet(&shop));
    let mut shown = Vec::new();

    // Failures are what tempts a program to print its input.
    let denial = shop.rule(Rule::new(Effect::Deny).action("RunInstances")).await;
    resource.refuse(5);
    shown.push(resource.create(&spec).fails("denied").await);
    shown.push(listener.next("Run Finished").await);
    assert!(denial.fired().await > 0);
    denial.release().await;
    shown.push(resource.create(&spec).succeeds().await);
    shown.push(listener.success().await);
    assert_eq!(resource.refusals_left(), 0);
    assert_eq!(shop.calls_to("RunInstances").await.last().unwrap().parameter("UserData"), Some(USER_DATA_BASE64));
    let mut wrong = spec.clone();
    wrong["instances"]["web"]["count"] = "many".into();
    shown.push(resource.create(&wrong).fails("count").await);
    shown.push(put(&shop, &wrong).await.is(400));
    put_event(&sandbox, "Apply Requested", &json!({"spec": wrong})).await;
    shown.push(listener.next("Request Rejected").await);
    shown.push(call(&shop, Method::GET, "").await.is(200));
    wrong["instances"]["web"]["count"] = 1.into();
    wrong["instances"]["web"]["userData"] = format!("{USER_DATA} again").into();
    shown.push(shop.plan(&wrong.to_string()).await.succeeds());

    let runs = runs(&shop).await;
    for run in &runs {
        let query = json!({"executionArn": execution(&shop, run), "maxResults": 1000});
        let history = sandbox.call_json("states", "AWSStepFunctions.GetExecutionHistory", query).await;
        assert_mentions(&history, "launch-instance");
        shown.push(history);
    }
    let lines = eventually("the last run's end is logged", async || {
        let lines = log_lines(&sandbox).await;
        lines.iter().any(|line| line["message"] == "run finished" && line["run"] == runs[0]["id"]).then_some(lines)
    })
    .await;
    let of_steps: Vec<_> = lines.iter().filter(|line| line["span"]["function"] == "launch-instance").collect();
    assert!(!of_steps.is_empty());
    assert!(of_steps.iter().all(|line| runs.iter().any(|run| run["id"] == line["span"]["run"])), "{of_steps:?}");
    for item in shown.iter().chain(&runs).chain(&lines).map(Value::to_string) {
        for secret in [SIGNATURE, "X-Amz-Expires", USER_DATA, USER_DATA_BASE64] {
            assert!(!item.contains(secret), "{secret} is in {item}");
        }
    }
}

#[tokio::test]
async fn metrics_tell_outcomes_durations_and_waits_under_the_names_that_the_alarms_use() {
    let sandbox = Sandbox::private(&[]);
    let shop = sandbox.deployment("metrics");
    shop.faults(Faults::consumers_lag(Delay::seconds(600.0))).await;
    let lagging = put(&shop, &fleet(&shop)).await.is(202);
    eventually("EC2 refuses twice", async || (shop.calls_to("RunInstances").await.len() > 1).then_some(())).await;
    shop.faults(Faults::calm()).await;
    assert_eq!(ended(&shop, &lagging).await["status"], "succeeded");

    let role = shop.existing_role("shared", "ec2.amazonaws.com").await;
    let attaching = |policy: &str| {
        let attachment = json!({"role": role.name, "policies": [format!("arn:aws:iam::aws:policy/{policy}")]});
        json!({"options": {"settle": 0}, "attachments": {"one": attachment}})
    };
    let (first, second) = (shop.child("first"), shop.child("second"));
    let held = shop.rule(Rule::new(Effect::Hold).action("AttachRolePolicy").times(1)).await;
    let holder = put(&first, &attaching("ReadOnlyAccess")).await;
    held.wait_until_fired().await;
    let waiter = put(&second, &attaching("SecurityAudit")).await;
    eventually("the second waits for the lease", async || {
        call(&second, Method::GET, "").await.is(200)["latestRun"]["steps"][0]["waitingFor"].as_str().map(drop)
    })
    .await;
    held.release().await;
    tokio::join!(succeeds(&first, holder), succeeds(&second, waiter));

    shop.rule(Rule::new(Effect::Deny).action("DetachRolePolicy")).await;
    assert_eq!(ended(&first, &call(&first, Method::DELETE, "").await.is(202)).await["status"], "stuck");
    invoke(&sandbox, "reaper", &json!({"schedule": "sweep"})).await.unwrap();

    let sum = |lines: &[Value], name: &str| -> f64 {
        let declares = |line: &&Value| line["_aws"]["CloudWatchMetrics"][0]["Metrics"][0]["Name"] == name;
        lines.iter().filter(declares).filter_map(|line| line[name].as_f64()).sum()
    };
    let lines = eventually("the stuck run and the sweep are counted", async || {
        Some(log_lines(&sandbox).await).filter(|lines| sum(lines, "RunsStuck") * sum(lines, "ReaperSweeps") > 0.0)
    })
    .await;
    assert_eq!([sum(&lines, "RunsSucceeded"), sum(&lines, "RunsStuck")], [3.0, 1.0]);
    for name in ["RunSeconds", "PropagationWaitSeconds", "LeaseWaitSeconds"] {
        assert!(sum(&lines, name) > 0.0, "no {name}");
    }
    let metric = lines.iter().find(|line| line["RunsStuck"] == 1.0).unwrap();
    assert_eq!([&metric["_aws"]["CloudWatchMetrics"][0]["Namespace"], &metric["Installation"]], ["Settle", "settle"]);
}

#[tokio::test]
async fn a_paused_installation_refuses_changes_at_every_door_and_still_answers_questions() {
    let sandbox = Sandbox::private(&["--parameter", "Paused=true"]);
    let shop = sandbox.deployment("paused");
    let (mut listener, resource) = (Listener::new(&shop).await, Resource::new(&shop).await);
    let spec = role_spec(&shop, "blue");

    assert_mentions(&put(&shop, &spec).await.fails(423, "conflict"), "Paused");
    assert_mentions(&shop.apply(&spec.to_string()).await.exits(2), "Paused");
    put_event(&sandbox, "Apply Requested", &json!({"spec": spec})).await;
    assert_mentions(&listener.next("Request Rejected").await, "Paused");
    let refused = resource.create(&spec).fails("Paused").await;
    resource.delete(&refused, &spec).succeeds().await;

    assert_eq!(Response::to(sandbox.http(Method::GET, "/v1/info")).await.is(200)["paused"], true);
    assert_eq!(shop.plan(&spec.to_string()).await.succeeds()["steps"][0]["action"], "create");
    assert!(shop.writes().await.is_empty());
}

#[tokio::test]
async fn a_pause_fails_a_stacks_update_and_cleanup_but_neither_its_rollback_nor_its_later_deletion() {
    let shop = Sandbox::private(&[]).deployment("pausing");
    let (resource, [blue, green]) = (Resource::new(&shop).await, ["blue", "green"].map(|it| role_spec(&shop, it)));
    let old = resource.create(&blue).succeeds().await;
    let new = resource.update(&old, &green).succeeds().await;

    set_variable(&shop, "cloudformation", "SETTLE_PAUSED", "true").await;
    resource.delete(&old, &blue).fails("Paused").await;
    resource.update(&new, &role_spec(&shop, "red")).fails("Paused").await;
    let back = resource.update(&new, &green).succeeds().await;
    assert_eq!([&back["PhysicalResourceId"], &back["Data"]], [&new["PhysicalResourceId"], &new["Data"]]);
    assert_eq!(runs(&shop).await.len(), 2);

    set_variable(&shop, "cloudformation", "SETTLE_PAUSED", "false").await;
    resource.delete(&new, &green).succeeds().await;
    assert!(colours(&shop).await.is_empty());
}

#[tokio::test]
async fn two_installations_keep_one_name_apart_and_an_uninstall_keeps_the_table_and_the_boundary() {
    let sandbox = Sandbox::private(&[]);
    let topic = "arn:aws:sns:us-east-1:123456789012:pager";
    let parameters = [("AlarmTopicArn", topic), ("LogRetentionDays", "7"), ("ApiRateLimit", "77")];
    let second = Stack::install(&sandbox, "second", &parameters).await;
    let (ours, mut theirs) = (sandbox.deployment("twins"), second.deployment(""));
    theirs.name.clone_from(&ours.name);
    let spec = role_spec(&ours, "blue");

    let one = succeeds(&ours, put(&ours, &spec).await).await;
    call(&theirs, Method::GET, "").await.fails(404, "invalid");
    let mut listener = Listener::new(&theirs).await;
    put_event(&second, "Apply Requested", &json!({"spec": spec})).await;
    let other = listener.success().await;
    assert_mentions(&one["outputs"], sandbox.output("IamPath"));
    assert_mentions(&other["outputs"], second.output("IamPath"));
    assert_eq!(colours(&ours).await, ["blue", "blue"]);

    // Even where Adoptable lists every role.
    let (thief, name) = (ours.child("thief"), text(&other["outputs"]["roles"]["app"]["name"]));
    let adoption = json!({"roles": {"app": {"name": name, "adopt": true, "trust": ["lambda.amazonaws.com"]}}});
    assert_mentions(&thief.plan(&adoption.to_string()).await.exits(2), "second");
    succeeds(&ours, call(&ours, Method::DELETE, "").await).await;
    let roles = ours.snapshot().await.into_keys().filter(|key| key.starts_with("role/"));
    assert_eq!(roles.collect::<Vec<_>>(), [format!("role/{name}")]);

    assert_watched(&second, topic).await;

    let aws = &sandbox.direct;
    aws.cloudformation.delete_stack().stack_name("second").send().await.unwrap();
    let get = || aws.lambda.get_function().function_name("second-fn-plan").send();
    eventually("the installation is gone", async || {
        let is_listed = aws.cloudformation.describe_stacks().stack_name("second").send().await.is_ok();
        (!is_listed && get().await.is_err()).then_some(())
    })
    .await;
    let items = aws.dynamodb.scan().table_name(second.output("TableName")).send().await.unwrap();
    assert!(items.count > 0 && items.items().iter().all(|item| item["format"].as_n().is_ok_and(|it| it == "1")));
    let expiries = |prefix: &str| -> BTreeSet<_> {
        let items = items.items().iter().filter(|item| item["sk"].as_s().is_ok_and(|key| key.starts_with(prefix)));
        items.map(|item| item.contains_key("expiresAt")).collect()
    };
    let (always, never) = (BTreeSet::from([true]), BTreeSet::from([false]));
    assert_eq!([expiries("run#"), expiries("do#"), expiries(&theirs.name)], [always.clone(), always, never]);
    assert_eq!(expiries("blob#").len(), 2, "a run's spec and plan expire, and the inventory does not");
    aws.iam.get_policy().policy_arn(second.output("BoundaryArn")).send().await.unwrap();
    succeeds(&ours, put(&ours, &spec).await).await;
}

/// The installation `second` has what its parameters asked for, and what every one has.
async fn assert_watched(second: &Sandbox, topic: &str) {
    let alarms = second.call_json("monitoring", "GraniteServiceVersion20100801.DescribeAlarms", json!({})).await;
    let alarms = alarms["MetricAlarms"].as_array().unwrap().iter();
    let watched = [("stuck-runs", "RunsStuck"), ("repairs-halted", "RepairsHalted"), ("silent-reaper", "ReaperSweeps")];
    for (name, metric) in watched {
        let alarm = alarms.clone().find(|it| it["AlarmName"] == format!("second-alarm-{name}")).unwrap();
        assert_eq!([&alarm["Namespace"], &alarm["MetricName"]], ["Settle", metric]);
        assert_eq!(alarm["Dimensions"], json!([{"Name": "Installation", "Value": "second"}]));
    }
    let mut paging: Vec<_> =
        alarms.filter(|it| it["AlarmActions"] == json!([topic])).map(|it| text(&it["AlarmName"])).collect();
    paging.sort();
    assert_eq!(
        paging,
        ["dead-letters", "drift-checks-failed", "repairs-halted", "silent-reaper", "stuck-runs", "unreadable-items"]
            .map(|it| format!("second-alarm-{it}"))
    );
    let query = json!({"logGroupNamePrefix": second.output("LogGroupName")});
    let groups = second.call_json("logs", "Logs_20140328.DescribeLogGroups", query).await;
    assert_eq!(groups["logGroups"][0]["retentionInDays"], 7);

    // The emulator's CloudFormation ignores this property, so only the deployed template shows it.
    let template = second.direct.cloudformation.get_template().stack_name("second").send().await.unwrap();
    let template: Value = serde_json::from_str(template.template_body().unwrap()).unwrap();
    let recovery = &template["Resources"]["Table"]["Properties"]["PointInTimeRecoverySpecification"];
    assert_eq!(recovery["PointInTimeRecoveryEnabled"], true);

    let query = json!({"DashboardName": "second-us-east-1"});
    let dashboard = second.call_json("monitoring", "GraniteServiceVersion20100801.GetDashboard", query).await;
    let widgets: Value = serde_json::from_str(text(&dashboard["DashboardBody"])).unwrap();
    for metric in ["RunsFailed", "RunSeconds", "PropagationWaitSeconds", "LeaseWaitSeconds"] {
        assert_mentions(&widgets, &json!(["Settle", metric, "Installation", "second"]).to_string());
    }

    // The emulator keeps the limit and does not enforce it.
    let stage = format!("{}/v2/apis/{}/stages/$default", second.state.emulator, second.output("ApiId"));
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_mentions(&Response::to(client.get(stage)).await.is(200)["defaultRouteSettings"], "77");
}
