//! Drift checks that start by themselves: on CloudTrail's events and on the schedule.

use aws_sdk_eventbridge::types::{PutEventsRequestEntry, Target};
use serde_json::{Value, json};
use settle_e2e::{ACCOUNT, Deployment, Effect, REGION, Rule, Sandbox, eventually, quick};

use super::output;
use crate::faults::assert_says;

const POLICY: &str = "arn:aws:iam::aws:policy/ReadOnlyAccess";

/// Its schedules are off, so that only the test starts checks.
async fn unscheduled(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::private(flags);
    for rule in ["on-drift-schedule", "on-drift-due"] {
        sandbox.backstage().disable_rule(rule).await;
    }
    sandbox
}

#[tokio::test]
async fn each_services_event_gets_just_the_affected_deployment_checked() {
    let sandbox = unscheduled(&[]).await;
    let mut reports = Reports::of(&sandbox).await;
    let [role, forwarded, bystander] =
        futures::future::join_all(["report"; 3].map(|on| drifted(&sandbox, on))).await.try_into().unwrap();
    let (fleet, orders) = (sandbox.deployment("fleet"), sandbox.deployment("orders"));
    let (terminated, moved) = tokio::join!(terminate_an_instance(&fleet), move_a_function(&orders));

    put(&sandbox, "default", &detachment(&role)).await;
    put(&sandbox, sandbox.output("EventBusName"), &detachment(&forwarded)).await;
    put(&sandbox, "default", &terminated).await;
    put(&sandbox, "default", &moved).await;

    let expected =
        [(&role, "roles.app"), (&forwarded, "roles.app"), (&fleet, "instances.web"), (&orders, "functions.api")];
    for (deployment, resource) in expected {
        let report = reports.nth(deployment, 1).await;
        assert_eq!(report["steps"][0]["resource"], resource, "{report:#}");
        assert_eq!([&report["repairRun"], &report["repairHalted"]], [&Value::Null, &json!(false)]);
    }
    assert!(role.writes().await.is_empty(), "a report repairs nothing");
    assert!(bystander.calls().await.is_empty());
}

#[tokio::test]
async fn a_release_on_another_role_and_a_removed_grant_are_found_from_their_events() {
    let sandbox = unscheduled(&[]).await;
    let mut reports = Reports::of(&sandbox).await;
    let (store, mailer) = (sandbox.deployment("store"), sandbox.deployment("mailer"));
    let (service, queue) =
        tokio::join!(store.existing_service("web", json!({})), mailer.existing_queue("outbox", &Value::Null));
    let specs =
        [store.example("ecs-service").replace("deadline: 20m", "settle: 0s"), quick(&mailer.example("queue-grant"))];
    let (of_store, of_mailer) = tokio::join!(store.apply(&specs[0]), mailer.apply(&specs[1]));
    assert_eq!([of_store.code, of_mailer.code], [0, 0]);
    let release = json!({"cluster": "prod", "service": service, "taskDefinition": format!("{service}:1")});
    store.ecs("UpdateService", release.clone()).await;
    let url = format!("{}/{ACCOUNT}/{queue}", sandbox.state.emulator);
    sandbox.direct.sqs.set_queue_attributes().queue_url(&url).attributes("Policy".into(), "").send().await.unwrap();

    put(&sandbox, "default", &call("ecs", "UpdateService", release)).await;
    put(&sandbox, "default", &call("sqs", "SetQueueAttributes", json!({"queueUrl": url}))).await;

    assert_eq!(reports.nth(&store, 1).await["steps"][0]["resource"], "services.web");
    assert_eq!(reports.nth(&mailer, 1).await["steps"][0]["resource"], "queueGrants.outbox");
}

#[tokio::test]
async fn the_schedule_finds_what_no_event_told_of_and_publishes_it_once() {
    let sandbox = unscheduled(&[]).await;
    let mut reports = Reports::of(&sandbox).await;
    let (shop, ignored) = tokio::join!(drifted(&sandbox, "report"), drifted(&sandbox, "ignore"));

    for _ in 0..2 {
        handle(&sandbox, json!({"schedule": "all"})).await;
    }

    assert_says(&reports.nth(&shop, 1).await, &["it was detached outside settle"]);
    assert_eq!(checks(&shop).await, 2);
    assert_eq!(metric_lines(&sandbox, "DriftDetected").await, 1);
    assert!(ignored.calls().await.is_empty());
}

#[tokio::test]
async fn drift_that_returns_after_an_apply_is_published_again() {
    let sandbox = unscheduled(&[]).await;
    let (mut reports, shop) = (Reports::of(&sandbox).await, sandbox.deployment("shop"));

    for nth in 1..=2 {
        apply_and_detach(&shop, "report").await;
        handle(&sandbox, json!({"schedule": "all"})).await;
        assert_says(&reports.nth(&shop, nth).await, &["it was detached outside settle"]);
    }
}

#[tokio::test]
async fn our_own_calls_start_no_check_and_a_burst_of_others_starts_two() {
    let sandbox = unscheduled(&[]).await;
    let shop = drifted(&sandbox, "report").await;
    let function = sandbox.direct.lambda.get_function_configuration().function_name("settle-fn-detach-policy");
    let mut own = detachment(&shop);
    own["userIdentity"]["sessionContext"]["sessionIssuer"]["arn"] = function.send().await.unwrap().role.into();

    handle(&sandbox, json!({"detail": own})).await;
    assert_eq!(run_due_checks(&shop).await, 0);
    assert!(shop.calls().await.is_empty());

    futures::future::join_all([(); 8].map(|()| handle(&sandbox, json!({"detail": detachment(&shop)})))).await;
    assert_eq!(checks(&shop).await, 1, "one at once");
    assert_eq!(run_due_checks(&shop).await, 1);
    assert_eq!(run_due_checks(&shop).await, 0);
    assert_eq!(checks(&shop).await, 2, "and one for the rest");
}

#[tokio::test]
async fn a_paused_installation_checks_and_repairs_nothing() {
    let sandbox = unscheduled(&[]).await;
    let shop = drifted(&sandbox, "repair").await;
    let pause = async |is_paused: bool| {
        // What an update of the stack's parameter does.
        let (lambda, name) = (&sandbox.direct.lambda, "settle-fn-drift");
        let now = lambda.get_function_configuration().function_name(name).send().await.unwrap();
        let environment =
            aws_sdk_lambda::types::Environment::builder().set_variables(now.environment.unwrap().variables);
        let environment = environment.variables("SETTLE_PAUSED", is_paused.to_string()).build();
        lambda.update_function_configuration().function_name(name).environment(environment).send().await.unwrap();
        shop.wait_for_function(name).await;
    };

    pause(true).await;
    for event in [json!({"detail": detachment(&shop)}), json!({"schedule": "all"}), json!({"schedule": "due"})] {
        handle(&sandbox, event).await;
    }
    assert!(shop.calls().await.is_empty());

    pause(false).await;
    handle(&sandbox, json!({"schedule": "all"})).await;
    assert_eq!(shop.finish().await.succeeds()["door"], "drift");
}

#[tokio::test]
async fn a_repair_that_keeps_being_undone_stops_and_raises_the_alarms_metric() {
    let sandbox = unscheduled(&[]).await;
    let (mut reports, shop) = (Reports::of(&sandbox).await, sandbox.deployment("metrics"));
    let spec = shop.example("drift-repair").replace("onDrift: repair", "onDrift: repair\n  settle: 0s");
    let run = shop.apply(&spec).await.succeeds();
    let (role, policy) = (output(&run, "roles", "agent", "name"), output(&run, "policies", "publish", "arn"));
    let wanted = shop.snapshot().await;
    let mut undo = async |nth| {
        shop.direct().iam.detach_role_policy().role_name(role).policy_arn(policy).send().await.unwrap();
        let call = call("iam", "DetachRolePolicy", json!({"roleName": role, "policyArn": policy}));
        handle(&sandbox, json!({"detail": call})).await;
        run_due_checks(&shop).await;
        reports.nth(&shop, nth).await
    };

    for nth in 1..=3 {
        let report = undo(nth).await;
        let repair = shop.finish().await.succeeds();
        assert_eq!([&repair["id"], &repair["door"]], [&report["repairRun"], &json!("drift")]);
        assert_eq!(shop.snapshot().await, wanted);
    }
    let report = undo(4).await;

    assert_eq!([&report["repairRun"], &report["repairHalted"]], [&Value::Null, &json!(true)]);
    assert_eq!(shop.command("runs", &[]).await.succeeds()["items"].as_array().unwrap().len(), 4);
    assert_eq!(metric_lines(&sandbox, "RepairsHalted").await, 1);
    shop.command("drift", &[]).await.exits(4);
}

#[tokio::test]
async fn a_repair_whose_event_cannot_be_published_still_counts_toward_the_limit() {
    let sandbox = unscheduled(&[]).await;
    let shop = drifted(&sandbox, "repair").await;
    let silenced = shop.rule(Rule::new(Effect::Deny).service("events").caller("settle-fn-drift")).await;

    for _ in 0..3 {
        handle(&sandbox, json!({"schedule": "all"})).await;
        assert_eq!(shop.finish().await.succeeds()["door"], "drift");
        detach(&shop).await;
    }
    handle(&sandbox, json!({"schedule": "all"})).await;

    assert_eq!(silenced.fired().await, 8, "each check tries to publish the drift, and then its own failure");
    assert_eq!(shop.command("runs", &[]).await.succeeds()["items"].as_array().unwrap().len(), 4);
    assert_eq!(metric_lines(&sandbox, "RepairsHalted").await, 1);
}

/// A deployment whose role, `$NAME-app`, has lost its policy. Its calls so far are forgotten.
async fn drifted(sandbox: &Sandbox, on_drift: &str) -> Deployment {
    let shop = sandbox.deployment("shop");
    apply_and_detach(&shop, on_drift).await;
    shop.forget_calls().await;
    shop
}

async fn apply_and_detach(shop: &Deployment, on_drift: &str) {
    let role = format!("roles: {{app: {{name: $NAME-app, trust: [ec2.amazonaws.com], policies: ['{POLICY}']}}}}");
    shop.apply(&format!("{role}\noptions: {{settle: 0s, onDrift: {on_drift}}}")).await.succeeds();
    detach(shop).await;
}

async fn detach(shop: &Deployment) {
    shop.direct().iam.detach_role_policy().role_name(shop.name_for("app")).policy_arn(POLICY).send().await.unwrap();
}

fn detachment(shop: &Deployment) -> Value {
    call("iam", "DetachRolePolicy", json!({"roleName": shop.name_for("app"), "policyArn": POLICY}))
}

async fn terminate_an_instance(fleet: &Deployment) -> Value {
    let spec = quick("instances: {web: {imageId: ami-0123456789abcdef0, instanceType: t3.micro}}");
    let id = fleet.apply(&spec).await.succeeds()["outputs"]["instances"]["web"]["ids"][0].clone();
    fleet.direct().ec2.terminate_instances().instance_ids(id.as_str().unwrap()).send().await.unwrap();
    call("ec2", "TerminateInstances", json!({"instancesSet": {"items": [{"instanceId": id}]}}))
}

async fn move_a_function(orders: &Deployment) -> Value {
    let function = orders.existing_function("api").await;
    orders.apply(&quick(&orders.example("function-role-blue"))).await.succeeds();
    let role = format!("arn:aws:iam::{ACCOUNT}:role/{}-role", function.name);
    orders
        .direct()
        .lambda
        .update_function_configuration()
        .function_name(&function.name)
        .role(&role)
        .send()
        .await
        .unwrap();
    orders.wait_for_function(&function.name).await;
    call("lambda", "UpdateFunctionConfiguration20150331v2", json!({"functionName": function.arn, "role": role}))
}

/// A CloudTrail record of an administrator's call.
fn call(service: &str, name: &str, parameters: Value) -> Value {
    json!({
        "eventVersion": "1.09", "eventType": "AwsApiCall", "eventCategory": "Management", "awsRegion": REGION,
        "eventSource": format!("{service}.amazonaws.com"), "eventName": name, "readOnly": false,
        "requestParameters": parameters, "responseElements": null,
        "userIdentity": {
            "type": "AssumedRole", "accountId": ACCOUNT, "arn": format!("arn:aws:sts::{ACCOUNT}:assumed-role/Admin/console"),
            "sessionContext": {"sessionIssuer": {"type": "Role", "arn": format!("arn:aws:iam::{ACCOUNT}:role/Admin")}},
        },
    })
}

/// Through the template's rules. Only AWS may use the source `aws.*`, and the rules do not ask for it.
async fn put(sandbox: &Sandbox, bus: &str, call: &Value) {
    let entry = PutEventsRequestEntry::builder().event_bus_name(bus).source("trail").detail(call.to_string());
    let put = sandbox.direct.events.put_events().entries(entry.detail_type("AWS API Call via CloudTrail").build());
    assert_eq!(put.send().await.unwrap().failed_entry_count, 0);
}

/// Straight to the function, so that it is known to have finished.
async fn handle(sandbox: &Sandbox, event: Value) {
    sandbox.backstage().invoke("drift", event).await.unwrap();
}

/// Makes the deployment's pending check now, and says whether it had one.
async fn run_due_checks(shop: &Deployment) -> usize {
    let pending = shop.sandbox.backstage().backdate("drift", &shop.name, "at").await;
    handle(&shop.sandbox, json!({"schedule": "due"})).await;
    pending
}

/// Each check reads the role's inline policies once.
async fn checks(shop: &Deployment) -> usize {
    shop.calls_to("ListRolePolicies").await.len()
}

async fn metric_lines(sandbox: &Sandbox, metric: &str) -> usize {
    eventually(metric, async || Some(sandbox.logs(metric).await.len()).filter(|lines| *lines > 0)).await
}

/// The `Drift Detected` events, as a subscriber's queue gets them.
struct Reports<'a> {
    sandbox: &'a Sandbox,
    queue: Value,
    received: Vec<Value>,
}

impl<'a> Reports<'a> {
    async fn of(sandbox: &'a Sandbox) -> Self {
        let queue = sandbox.call_json("sqs", "AmazonSQS.CreateQueue", json!({"QueueName": "drift"})).await;
        let (events, bus) = (&sandbox.direct.events, sandbox.output("EventBusName"));
        let pattern = json!({"source": ["settle"], "detail-type": ["Drift Detected"]}).to_string();
        events.put_rule().event_bus_name(bus).name("drift").event_pattern(pattern).send().await.unwrap();
        let target = Target::builder().id("queue").arn(format!("arn:aws:sqs:{REGION}:{ACCOUNT}:drift")).build();
        events.put_targets().event_bus_name(bus).rule("drift").targets(target.unwrap()).send().await.unwrap();
        Self { sandbox, queue: queue["QueueUrl"].clone(), received: Vec::new() }
    }

    /// Waits for the deployment's `nth` report, counted from 1.
    async fn nth(&mut self, deployment: &Deployment, nth: usize) -> Value {
        eventually("drift is published", async || {
            let receive = json!({"QueueUrl": self.queue, "MaxNumberOfMessages": 10, "VisibilityTimeout": 3600});
            let reply = self.sandbox.call_json("sqs", "AmazonSQS.ReceiveMessage", receive).await;
            for message in reply["Messages"].as_array().into_iter().flatten() {
                let event: Value = serde_json::from_str(message["Body"].as_str().unwrap()).unwrap();
                self.received.push(event["detail"].clone());
            }
            self.received.iter().filter(|report| report["deployment"] == deployment.name).nth(nth - 1).cloned()
        })
        .await
    }
}
