//! Two member accounts and two regions, through the deployed functions, the members' stacks and the proxy's STS.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{
    ACCOUNT, ActiveRule, CLUSTER, Deployment, Effect, IMAGE, READ_POLICY, REGION, Rule, Sandbox, failure, repository,
};

use crate::{
    doors::support::{Listener, Resource, Response, colours, invoke, put_event, role_spec},
    evidence::*,
    terraform::{Terraform, Tool},
};

pub const DEV: &str = "222222222222";
const PROD: &str = "333333333333";
pub const IRELAND: &str = "eu-west-1";

fn with_members(flags: &[&str]) -> Sandbox {
    Sandbox::private(&[&["--member", DEV, "--member", PROD], flags].concat())
}

pub fn placed(mut spec: Value, account: &str, region: &str) -> Value {
    (spec["account"], spec["region"]) = (account.into(), region.into());
    spec
}

async fn every_kind(shop: &Deployment) -> Value {
    let template = shop.existing_launch_template("workers", None).await;
    let grant =
        |host: &str, name: String, action: &str| json!({"it": {host: name, "role": "app", "actions": [action]}});
    json!({
        "options": {"settle": 0, "drain": 0},
        "policies": {"read": {"document": READ_POLICY}},
        "roles": {"app": {
            "trust": ["ec2.amazonaws.com", "lambda.amazonaws.com", "ecs-tasks.amazonaws.com"],
            "policies": ["read"],
            "inlinePolicies": {"own": READ_POLICY},
        }},
        "instanceProfiles": {"app": {"role": "app"}},
        "instances": {"web": {"instanceProfile": "app", "imageId": IMAGE, "instanceType": "t3.micro"}},
        "functions": {"api": {"functionName": shop.existing_function("api").await.name, "role": "app", "aliases": ["live"]}},
        "attachments": {"ci": {"user": shop.existing_user("ci").await.name, "policies": ["read"]}},
        "associations": {"old": {"instanceIds": [shop.existing_instance("old", None).await], "instanceProfile": "app"}},
        "services": {"web": {"cluster": CLUSTER, "serviceName": shop.existing_service("web", json!({})).await, "taskRole": "app"}},
        "autoScalingGroups": {"workers": {
            "groupName": shop.existing_scaling_group("workers", &template, "1").await, "instanceProfile": "app",
        }},
        "bucketGrants": grant("bucket", shop.existing_bucket("assets").await, "s3:GetObject"),
        "queueGrants": grant("queue", shop.existing_queue("jobs", &Value::Null).await, "sqs:SendMessage"),
        "topicGrants": grant("topic", shop.existing_topic("news", &Value::Null).await.name, "sns:Publish"),
        "keyGrants": {"data": {"key": shop.existing_key("data").await, "role": "app", "operations": ["Decrypt"]}},
    })
}

#[tokio::test]
async fn every_kind_is_applied_and_destroyed_in_a_members_other_region_under_each_functions_own_role() {
    let home = with_members(&[]);
    let shop = home.in_scope(DEV, IRELAND).deployment("shop");
    let spec = placed(every_kind(&shop).await, DEV, IRELAND).to_string();

    let run = shop.apply(&spec).await.succeeds();
    assert_eq!([&run["account"], &run["region"]], [DEV, IRELAND]);
    let (role, account) = (arn_of(&run, "roles", "app"), shop.snapshot().await);
    assert_mentions(
        &account[&format!("role/{}", name_of(&run, "roles", "app"))]["boundary"],
        &format!("{DEV}:policy/settle-boundary/"),
    );
    for kind in ["function", "service", "bucket", "queue", "topic", "key"] {
        assert!(only(&account, kind).to_string().contains(role), "{kind}: {account:#?}");
    }
    assert!(home.deployment_named(&shop.name).snapshot().await.is_empty());
    assert_converged(&shop, &spec).await;
    shop.destroy().await.succeeds();
    assert!(!json!(shop.snapshot().await).to_string().contains("/settle/"));

    let calls = home.proxy.calls("", 0).await.unwrap();
    let writes: Vec<_> =
        calls.iter().filter(|call| call.write && !["dynamodb", "states", "events"].contains(&&*call.service)).collect();
    assert!(writes.len() > 30);
    for call in writes {
        let counterpart = call.caller.replace("-fn-", "-in-");
        assert_eq!(
            call.role,
            Some(format!("arn:aws:iam::{DEV}:role/settle-system/settle/{REGION}/{counterpart}")),
            "{call:?}"
        );
        assert!(call.service == "iam" || call.region == IRELAND, "{call:?}");
    }
    let searches =
        calls.iter().filter(|call| call.caller == "settle-fn-confirm-unused" && call.action == "DescribeInstances");
    assert_eq!(BTreeSet::from_iter(searches.map(|call| call.region.as_str())), BTreeSet::from([REGION, IRELAND]));
}

#[tokio::test]
async fn each_applies_the_example_to_three_targets_and_finishes_after_a_failure() {
    let home = with_members(&[]);
    let [spec, targets] =
        ["auditor.yaml", "accounts.csv"].map(|file| repository(&format!("examples/many-accounts/{file}")));
    let [spec, targets] = [&spec, &targets].map(|path| path.to_str().unwrap());
    let mut plan = home.command(settle_e2e::settle_binary());
    plan.args(["plan", spec, "--each", targets]);
    let shown = settle_e2e::Outcome::of(plan, b"").await.stdout;
    assert!(shown.contains("3 deployments to change, in 1 way"), "{shown}");

    let apply = ["apply", spec, "--each", targets, "--yes"];
    let denial =
        ActiveRule::add(&home, Rule::new(Effect::Deny).action("PutRolePolicy").containing("auditor-dev")).await;
    let first = home.settle(&apply, "").await.exits(1);
    assert_eq!(
        json!(Vec::from_iter(items(&first["items"]).iter().map(|item| &item["status"]))),
        json!(["failed", null, null])
    );
    assert!(denial.fired().await > 0);
    denial.release().await;
    home.settle(&apply, "").await.succeeds();

    for (account, count) in [(ACCOUNT, 0), (DEV, 1), (PROD, 2)] {
        assert_eq!(home.in_scope(account, REGION).deployment_named("auditor").snapshot().await.len(), count);
        let listed = home.settle(&["list", "--account", account], "").await.succeeds();
        assert_eq!(Vec::from_iter(items(&listed["items"]).iter().map(|it| text(&it["account"]))), vec![account; count]);
    }
    let elsewhere = home.http(Method::DELETE, &format!("/v1/accounts/{DEV}/deployments/auditor-prod-eu-west-1"));
    Response::to(elsewhere).await.fails(403, "denied");
}

#[tokio::test]
async fn each_door_obeys_its_list_and_drift_follows_the_events_account() {
    let lists = [format!("EventCallers={DEV}={ACCOUNT}"), format!("StackCallers={PROD}=*")];
    let home = with_members(&["--parameter", &lists[0], "--parameter", &lists[1]]);
    let (dev, prod) = (home.in_scope(DEV, REGION).deployment("dev"), home.in_scope(PROD, REGION).deployment("prod"));
    let at_home = |deployment: &Deployment| home.deployment_named(&deployment.name);
    let (dev_spec, prod_spec) =
        (placed(role_spec(&dev, "blue"), DEV, REGION), placed(role_spec(&prod, "blue"), PROD, REGION));
    let (mut dev_events, mut prod_events) = (Listener::new(&at_home(&dev)).await, Listener::new(&at_home(&prod)).await);
    let resource = Resource::new(&at_home(&prod)).await;

    put_event(&home, "Apply Requested", &json!({"spec": prod_spec})).await;
    assert_mentions(&prod_events.next("Request Rejected").await["error"]["message"], "EventCallers");
    resource.create(&dev_spec).fails("StackCallers").await;
    put_event(&home, "Apply Requested", &json!({"spec": dev_spec})).await;
    assert_eq!(dev_events.success().await["account"], DEV);
    resource.create(&prod_spec).succeeds().await;
    assert_eq!([colours(&dev).await, colours(&prod).await], [["blue"], ["blue"]]);

    let role = dev.snapshot().await.into_keys().next().unwrap().replace("role/", "");
    let put = dev.direct().iam.put_role_policy().role_name(&role).policy_name("by-hand").policy_document(READ_POLICY);
    put.send().await.unwrap();
    let call = json!({"eventSource": "iam.amazonaws.com", "eventName": "PutRolePolicy", "requestParameters": {"roleName": role}});
    invoke(&home, "drift", &json!({"account": DEV, "region": REGION, "detail": call})).await.unwrap();
    assert_eq!(dev_events.next("Drift Detected").await["account"], DEV);

    // The installation's own account in another region needs no list of callers.
    let abroad = home.in_scope(ACCOUNT, IRELAND).deployment("abroad");
    let mut spec = placed(role_spec(&abroad, "blue"), ACCOUNT, IRELAND);
    spec["instances"] = json!({"web": {"imageId": IMAGE, "instanceType": "t3.micro"}});
    abroad.apply(&spec.to_string()).await.succeeds();
    assert_eq!((abroad.instances().await.len(), at_home(&abroad).instances().await.len()), (1, 0));
}

#[tokio::test]
async fn the_members_administrator_has_the_last_word() {
    let home = with_members(&["--member-parameter", "ManagedBuckets=", "--member-parameter", "Regions=us-east-1"]);
    let shop = home.in_scope(DEV, REGION).deployment("shop");
    let spec = placed(role_spec(&shop, "blue"), DEV, REGION);
    let refusal = async |spec: &Value| shop.apply(&spec.to_string()).await.exits(2)["error"].clone();

    assert_mentions(&refusal(&placed(spec.clone(), "999999999999", REGION)).await["message"], "nor one of its members");
    assert_mentions(&refusal(&placed(spec.clone(), DEV, IRELAND)).await["message"], "does not allow the region");
    let mut granting = spec.clone();
    granting["bucketGrants"] = json!({"it": {"bucket": "assets", "role": "app", "actions": ["s3:GetObject"]}});
    assert_mentions(&refusal(&granting).await["hint"], "stack/settle-member");
    assert_no_writes(&shop).await;
    shop.apply(&spec.to_string()).await.succeeds();
    let info = home.settle(&["info", "--account", DEV], "").await.succeeds();
    assert_eq!([&info["regions"], &info["guardrails"]["managedBuckets"]], [&json!([REGION]), &json!([])]);

    // Nobody else gets in: neither the installation's account as a whole, nor one function as another.
    let counterpart = |function| format!("arn:aws:iam::{DEV}:role/settle-system/settle/{REGION}/settle-in-{function}");
    for role in ["create-role", "settings", "missing"].map(counterpart) {
        let assumed = home.proxied.sts.assume_role().role_arn(role).role_session_name("test").send().await;
        assert!(failure(assumed).starts_with("AccessDenied"));
    }
    let iam = &shop.direct().iam;
    let trust = async |role: &str| {
        let role = iam.get_role().role_name(role).send().await.unwrap().role.unwrap();
        percent_encoding::percent_decode_str(role.assume_role_policy_document().unwrap())
            .decode_utf8_lossy()
            .into_owned()
    };
    let swap =
        iam.update_assume_role_policy().role_name("settle-in-http").policy_document(trust("settle-in-plan").await);
    swap.send().await.unwrap();
    assert_mentions(&shop.plan(&spec.to_string()).await.exits(2)["error"]["message"], "sts:AssumeRole");

    shop.direct().cloudformation.delete_stack().stack_name("settle-member").send().await.unwrap();
    settle_e2e::eventually("the stack is gone", async || iam.get_role().role_name("settle-in-plan").send().await.err())
        .await;
    assert_mentions(&shop.destroy().await.exits(2)["error"]["hint"], "Its member stack may be missing, deleted");
    shop.command("release", &["--yes"]).await.succeeds();
    assert_eq!(colours(&shop).await, ["blue"]);
}

#[tokio::test]
async fn terraform_applies_in_a_member_and_cannot_move_the_deployment() {
    let shop = with_members(&[]).in_scope(DEV, REGION).deployment("tf");
    let terraform = Terraform::new(Tool::Terraform, &shop.sandbox, "tests/e2e/tests/e2e/terraform/provider");
    terraform.shell("terraform-provider-settle install").await;
    terraform.run(&["init"]).await.succeeds();
    let name = format!("-var=name={}", shop.name);
    let run = async |command, account: &str| {
        terraform.run(&[command, "-auto-approve", &name, &format!("-var=account={account}")]).await
    };

    run("apply", DEV).await.succeeds();
    assert_eq!(terraform.run(&["output", "-json", "scope"]).await.succeeds(), json!([DEV, REGION]));
    assert_eq!(all(&shop.snapshot().await, "role").len(), 2);
    let moved = run("apply", PROD).await;
    assert!(moved.code == 1 && moved.stderr.contains("lives in"), "{moved:?}");
    run("destroy", DEV).await.succeeds();
    assert!(shop.snapshot().await.is_empty());
}
