//! What an installation refuses until a parameter allows it.

use reqwest::Method;
use serde_json::{Value, json};
use settle_e2e::{ACCOUNT, Deployment, Sandbox};

use super::support::{Resource, Response, Stack, assert_mentions, ended, put, route, succeeds, text};

const OUTSIDER: &str = "210987654321";
const PROVIDER: &str = "arn:aws:iam::123456789012:oidc-provider/token.actions.githubusercontent.com";

async fn plan(shop: &Deployment, spec: &Value) -> Response {
    Response::to(route(shop, Method::POST, "/plan").json(spec)).await
}

fn trusting(statement: Value) -> Value {
    json!({"roles": {"app": {"trustPolicy": {"Version": "2012-10-17", "Statement": statement}}}})
}

fn oidc(subject: &str) -> Value {
    json!({"options": {"settle": 0}, "roles": {"ci": {"trust": [{"oidc": PROVIDER, "subjects": [subject]}]}}})
}

/// For each parameter, a spec that needs it.
async fn specs(shop: &Deployment) -> Vec<(&'static str, Value)> {
    let (role, policy) = (shop.existing_role("old", "ec2.amazonaws.com").await, shop.existing_policy("old").await);
    let (function, instance) = (shop.existing_function("api").await, shop.existing_instance("old", None).await);
    let app = json!({"app": {"trust": ["ec2.amazonaws.com", "lambda.amazonaws.com"]}});
    let attachment = json!({"attachments": {"old": {"role": role.name, "policies": [policy.arn]}}});
    let association = json!({"old": {"instanceIds": [instance], "instanceProfile": "app"}});
    let grant = json!({"bucket": shop.existing_bucket("old").await, "role": "app", "actions": ["s3:GetObject"]});
    vec![
        (
            "AllowedBoundaries",
            json!({"roles": {"app": {"trust": ["ec2.amazonaws.com"], "permissionsBoundary": policy.arn}}}),
        ),
        ("AllowedPrincipals", json!({"roles": {"app": {"trust": [format!("arn:aws:iam::{OUTSIDER}:root")]}}})),
        ("AllowedPrincipals", oidc("repo:shop/api:*")),
        ("AttachableTargets", attachment.clone()),
        ("AttachablePolicies", attachment),
        ("PassableRoles", json!({"instanceProfiles": {"app": {"role": role.arn}}})),
        (
            "ManagedFunctions",
            json!({"roles": app, "functions": {"api": {"functionName": function.name, "role": "app"}}}),
        ),
        (
            "ManagedInstances",
            json!({"roles": app, "instanceProfiles": {"app": {"role": "app"}}, "associations": association}),
        ),
        ("ManagedBuckets", json!({"roles": app, "bucketGrants": {"old": grant}})),
        ("Adoptable", json!({"roles": {"app": {"name": role.name, "adopt": true, "trust": ["ec2.amazonaws.com"]}}})),
    ]
}

#[tokio::test]
async fn the_defaults_refuse_all_that_is_not_settles_own_and_name_the_parameter_that_allows_it() {
    let principals = format!("AllowedPrincipals={OUTSIDER},{PROVIDER}");
    let sandbox = Sandbox::private(&["--parameter", &principals, "--parameter", "AllowedOidcSubjects=repo:shop/*"]);
    let open = sandbox.deployment("guard");
    let mut closed = Stack::install(&sandbox, "second", &[]).await.deployment("");
    closed.name.clone_from(&open.name);
    let specs = specs(&open).await;
    let before = open.snapshot().await;

    for (parameter, spec) in &specs {
        assert_mentions(&plan(&closed, spec).await.fails(403, "denied"), parameter);
        plan(&open, spec).await.is(200);

        // What takes a look at AWS is refused by the run.
        let response = put(&closed, spec).await;
        let outcome = if response.status == 202 { ended(&closed, &response.body).await } else { response.is(403) };
        assert_eq!(outcome["error"]["kind"], "denied", "{outcome}");
        assert_mentions(&outcome["error"], parameter);
    }
    assert!(open.writes().await.is_empty());
    assert_eq!(open.snapshot().await, before);

    assert_mentions(&plan(&open, &oidc("repo:*")).await.fails(403, "denied"), "AllowedOidcSubjects");
    let run = succeeds(&open, put(&open, &oidc("repo:shop/api:*")).await).await;
    let role = &open.snapshot().await[&format!("role/{}", text(&run["outputs"]["roles"]["ci"]["name"]))];
    assert_eq!(role["boundary"], sandbox.output("BoundaryArn"));
    assert_mentions(&role["arn"], sandbox.output("IamPath"));
    for part in
        [PROVIDER, "sts:AssumeRoleWithWebIdentity", ".com:sub\":\"repo:shop/api:*", ".com:aud\":\"sts.amazonaws.com"]
    {
        assert_mentions(&role["trust"], part);
    }
}

#[tokio::test]
async fn a_trust_that_lets_an_outsider_in_is_refused_however_it_is_written() {
    let shop = Deployment::new("guard-trust");
    let allow = |field: &str, who: Value| trusting(json!({"Effect": "Allow", "Action": "sts:AssumeRole", field: who}));
    for spec in [
        allow("Principal", json!("*")),
        allow("Principal", json!({"AWS": "*"})),
        allow("Principal", json!({"AWS": [ACCOUNT, OUTSIDER]})),
        allow("Principal", json!({"AWS": format!("arn:aws:sts::{OUTSIDER}:assumed-role/{ACCOUNT}/session")})),
        allow("Principal", json!({"Federated": "accounts.google.com"})),
    ] {
        assert_mentions(&put(&shop, &spec).await.fails(403, "denied"), "AllowedPrincipals");
    }
    // IAM takes none of these, so they may be refused as mistakes before any guardrail is asked.
    for spec in [
        allow("NotPrincipal", json!({"AWS": ACCOUNT})),
        allow("Principal", json!({"AWS": "arn:aws:iam::*:root"})),
        allow("principal", json!({"AWS": OUTSIDER})),
        allow("Principal", json!({"aws": OUTSIDER})),
        allow("Principal", json!({"AWS": format!("ARN:AWS:IAM::{OUTSIDER}:root")})),
    ] {
        let response = put(&shop, &spec).await;
        assert!(matches!(response.status, 400 | 403), "{spec}: {response:?}");
        assert_eq!(response.body["error"]["resource"], "roles.app");
    }
    plan(&shop, &allow("Principal", json!({"AWS": ACCOUNT}))).await.is(200);
    Resource::new(&shop).await.create(&allow("Principal", json!("*"))).fails("AllowedPrincipals").await;
}

#[tokio::test]
async fn no_parameter_opens_the_installations_own_resources() {
    let shop = Deployment::new("guard-own");
    let get = shop.direct().lambda.get_function_configuration().function_name("settle-fn-plan");
    let own_role = get.send().await.unwrap().role.unwrap();
    let (name, boundary) = (own_role.rsplit('/').next().unwrap(), shop.sandbox.output("BoundaryArn"));
    let document: Value = serde_json::from_str(settle_e2e::READ_POLICY).unwrap();
    let app = json!({"app": {"trust": ["lambda.amazonaws.com"]}});
    for spec in [
        json!({"roles": app, "functions": {"own": {"functionName": "settle-fn-plan", "role": "app"}}}),
        json!({"attachments": {"own": {"role": name, "policies": ["arn:aws:iam::aws:policy/ReadOnlyAccess"]}}}),
        json!({"roles": {"own": {"name": name, "adopt": true, "trust": ["lambda.amazonaws.com"]}}}),
        json!({"policies": {"own": {"name": boundary.rsplit('/').next(), "adopt": true, "document": document}}}),
        json!({"instanceProfiles": {"own": {"role": own_role}}}),
    ] {
        assert_mentions(&plan(&shop, &spec).await.fails(403, "denied"), "part of the installation itself");
    }
}
