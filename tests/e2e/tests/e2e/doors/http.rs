//! Every route of the HTTP API, through the gateway.

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{ACCOUNT, Deployment, Effect, Rule, Sandbox};

use super::support::{Response, assert_mentions, call, colours, ended, put, role_spec, route, runs, succeeds, text};

async fn get(sandbox: &Sandbox, path: &str) -> Response {
    Response::to(sandbox.http(Method::GET, path)).await
}

/// The pages from `token` on, for as long as `more` likes the next token.
async fn pages(sandbox: &Sandbox, path: &str, mut token: Value, mut more: impl FnMut(&str) -> bool) -> Vec<Vec<Value>> {
    let mut pages = Vec::new();
    while let Some(next) = token.as_str().filter(|next| more(next)) {
        let page = get(sandbox, &format!("{path}?limit=2&nextToken={next}")).await.is(200);
        pages.push(page["items"].as_array().unwrap().clone());
        token = page["nextToken"].clone();
    }
    pages
}

#[tokio::test]
async fn a_deployment_is_planned_applied_shown_checked_and_destroyed() {
    let shop = Deployment::new("http");
    let spec = role_spec(&shop, "blue");

    let plan = Response::to(route(&shop, Method::POST, "/plan").json(&spec)).await.is(200);
    assert_eq!([&plan["steps"][0]["resource"], &plan["steps"][0]["action"]], ["roles.app", "create"]);
    assert!(shop.writes().await.is_empty());
    call(&shop, Method::GET, "").await.fails(404, "invalid");

    let approved = format!("?expect={}", text(&plan["digest"]));
    let accepted = Response::to(route(&shop, Method::PUT, &approved).json(&spec)).await;
    let location = accepted.headers["location"].to_str().unwrap().to_owned();
    let run = succeeds(&shop, accepted).await;
    assert_eq!(get(&shop.sandbox, &location).await.is(200), run);
    assert_eq!([&run["door"], &run["requestedBy"]], ["api", &format!("arn:aws:iam::{ACCOUNT}:root")]);

    let shown = call(&shop, Method::GET, "").await.is(200);
    assert_eq!([&shown["latestRun"], &shown["outputs"]], [&run, &run["outputs"]]);
    assert_eq!(shown["spec"]["roles"]["app"]["namePrefix"], spec["roles"]["app"]["namePrefix"]);
    assert_eq!(call(&shop, Method::GET, "/drift").await.is(200)["steps"], json!([]));

    let stale = Response::to(route(&shop, Method::DELETE, &approved)).await.is(202);
    assert_eq!(ended(&shop, &stale).await["error"]["kind"], "conflict");
    let plan = call(&shop, Method::POST, "/plan?action=destroy").await.is(200);
    succeeds(&shop, call(&shop, Method::DELETE, &format!("?expect={}", text(&plan["digest"]))).await).await;
    assert!(colours(&shop).await.is_empty());
    assert_eq!(call(&shop, Method::GET, "").await.is(200)["spec"], Value::Null);
}

#[tokio::test]
async fn retire_deletes_what_was_kept_and_release_deletes_nothing() {
    let shop = Deployment::new("http-retire");
    for colour in ["blue", "green"] {
        let mut spec = role_spec(&shop, "unused");
        spec["options"]["retire"] = "manual".into();
        spec["vars"] = json!({"colour": "none"});
        spec["roles"]["app"]["namePrefix"] = json!({"join": [shop.name_for(""), {"var": "colour"}, "-"]});
        let request = route(&shop, Method::PUT, &format!("?var=colour%3D{colour}")).json(&spec);
        succeeds(&shop, Response::to(request).await).await;
    }
    assert_mentions(&call(&shop, Method::GET, "").await.is(200)["retiring"], "-blue-");
    assert_mentions(&call(&shop, Method::POST, "/plan?action=retire").await.is(200)["steps"], "delete");

    succeeds(&shop, call(&shop, Method::POST, "/retire").await).await;
    assert_eq!(colours(&shop).await, ["green"]);

    let released = succeeds(&shop, call(&shop, Method::POST, "/release").await).await;
    assert_eq!((colours(&shop).await, &released["outputs"]["roles"]), (vec!["green".into()], &json!({})));
}

#[tokio::test]
async fn a_run_is_cancelled_until_it_is_over() {
    let shop = Deployment::new("http-cancel");
    let cancel = async |run: &Value| call(&shop, Method::POST, &format!("/runs/{}/cancel", text(&run["id"]))).await;
    let mut slow = role_spec(&shop, "blue");
    slow["options"]["settle"] = "5m".into();
    let run = put(&shop, &slow).await.is(202);

    cancel(&run).await.is(202);
    assert_eq!(ended(&shop, &run).await["status"], "cancelled");
    assert_eq!(cancel(&run).await.is(202)["status"], "cancelled");

    let done = succeeds(&shop, put(&shop, &json!({})).await).await;
    cancel(&done).await.fails(409, "conflict");
    cancel(&json!({"id": "0123abcd"})).await.fails(404, "invalid");
}

#[tokio::test]
async fn an_idempotency_key_gives_one_run_and_belongs_to_one_deployment_and_one_body() {
    let shop = Deployment::new("http-key");
    let keyed = async |deployment: &Deployment, method, key: &str, spec: &Value| {
        Response::to(route(deployment, method, "").header("Idempotency-Key", key).json(spec)).await
    };
    let blue = role_spec(&shop, "blue");

    let burst = futures::future::join_all((0..4).map(|_| keyed(&shop, Method::PUT, "k", &blue))).await;
    let accepted: Vec<_> = burst.into_iter().map(|response| response.is(202)).collect();
    assert!(accepted.iter().all(|run| run["id"] == accepted[0]["id"]));
    let run = ended(&shop, &accepted[0]).await;
    assert_eq!(keyed(&shop, Method::PUT, "k", &blue).await.is(202), run);

    keyed(&shop, Method::PUT, "k", &role_spec(&shop, "green")).await.fails(409, "conflict");
    keyed(&shop, Method::DELETE, "k", &Value::Null).await.fails(409, "conflict");
    keyed(&shop, Method::PUT, &"k".repeat(257), &blue).await.fails(400, "invalid");
    assert_eq!(runs(&shop).await.len(), 1);
    assert_ne!(keyed(&shop.child("other"), Method::PUT, "k", &json!({})).await.is(202)["id"], run["id"]);
}

#[tokio::test]
async fn lists_come_in_pages_with_nothing_lost_or_repeated() {
    let shop = Deployment::new("http-pages");
    let children = ["a", "b", "c"].map(|suffix| shop.child(suffix));
    let mut ids = Vec::new();
    for deployment in children.iter().chain([&children[0]; 2]) {
        let run = succeeds(deployment, put(deployment, &json!({})).await).await;
        ids.extend((deployment.name == children[0].name).then(|| run["id"].clone()));
    }
    let field =
        |pages: &[Vec<Value>], name: &str| pages.iter().flatten().map(|item| item[name].clone()).collect::<Vec<_>>();

    let path = format!("/v1/deployments/{}/runs", children[0].name);
    let history = pages(&shop.sandbox, &path, json!(""), |_| true).await;
    ids.reverse();
    assert_eq!((history.len(), field(&history, "id")), (2, ids));

    // Other tests' deployments lie before and after these.
    let listed = pages(&shop.sandbox, "/v1/deployments", json!(shop.name), |next| next.starts_with(&shop.name)).await;
    assert_eq!(listed[0].len(), 2);
    assert_eq!(field(&listed, "name")[..3], children.map(|child| child.name));
}

#[tokio::test]
async fn each_refusal_has_its_status_and_the_one_shape() {
    let shop = Deployment::new("http-errors");
    for (method, rest, status, cause) in [
        (Method::GET, "/runs", 404, "no deployment"),
        (Method::GET, "/runs/0123abcd", 404, "no run"),
        (Method::GET, "/drift", 404, "no deployment"),
        (Method::DELETE, "", 404, "no deployment"),
        (Method::POST, "/retire", 404, "no deployment"),
        (Method::POST, "/release", 404, "no deployment"),
        (Method::GET, "/nowhere", 404, "no route"),
        (Method::PATCH, "", 405, "GET, PUT, DELETE"),
        (Method::PUT, "", 400, "empty"),
        (Method::PUT, "?expects=1", 400, "expects"),
        (Method::PUT, "?var=stage", 400, "KEY=VALUE"),
        (Method::POST, "/plan?action=undo", 400, "undo"),
        (Method::GET, "/runs?limit=101", 400, "1 to 100"),
        (Method::GET, "!", 400, "name"),
    ] {
        assert_mentions(&call(&shop, method, rest).await.fails(status, "invalid"), cause);
    }
    get(&shop.sandbox, "/v1/deployments?nextToken=%23").await.fails(400, "invalid");

    let send = async |body: String| Response::to(route(&shop, Method::PUT, "").body(body)).await;
    let problems = &send("rolez: {}\ntagz: {}\n".into()).await.fails(400, "invalid")["problems"];
    assert_eq!(problems.as_array().unwrap().len(), 2, "{problems}");
    assert_mentions(&send("name: another".into()).await.fails(400, "invalid"), "another");
    send("#".repeat(2 * 1024 * 1024 + 1)).await.fails(413, "invalid");
    send("roles: {app: {trust: ['arn:aws:iam::210987654321:root']}}".into()).await.fails(403, "denied");
    call(&shop, Method::GET, "").await.fails(404, "invalid");
}

#[tokio::test]
async fn a_spec_with_more_problems_than_are_listed_is_told_how_many_more() {
    let shop = Deployment::new("http-many");
    let spec: String = (0..130).map(|index| format!("unknown{index}: 1\n")).collect();

    let error = Response::to(route(&shop, Method::PUT, "").body(spec)).await.fails(400, "invalid");

    assert_mentions(&error["message"], "over 100 problems");
    assert_eq!(error["problems"][100]["message"], "and 30 more");
}

#[tokio::test]
async fn a_plan_that_iam_throttles_says_to_come_back() {
    let shop = Deployment::new("http-busy");
    let throttle = shop.rule(Rule::new(Effect::Throttle).action("GetRole")).await;
    let spec = json!({"roles": {"app": {"name": shop.name, "trust": ["ec2.amazonaws.com"]}}});

    let response = Response::to(route(&shop, Method::POST, "/plan").json(&spec)).await;

    assert!(throttle.fired().await > 0);
    assert_eq!(response.headers["retry-after"], "1");
    assert_eq!(response.is(503)["error"]["awsCode"], "Throttling");
}

#[tokio::test]
async fn info_is_for_signed_requests_only() {
    let sandbox = Sandbox::shared();
    let info = get(&sandbox, "/v1/info").await.is(200);
    assert_eq!([&info["version"], &info["account"]["id"]], [env!("CARGO_PKG_VERSION"), ACCOUNT]);
    assert_eq!(info["guardrails"]["boundary"], sandbox.output("BoundaryArn"));
    assert_eq!(info["limits"]["maxConcurrentRuns"], 50);

    let unsigned = reqwest::Client::builder().no_proxy().build().unwrap();
    Response::to(unsigned.get(format!("{}/v1/info", sandbox.output("Endpoint")))).await.is(403);
}
