//! Access checks through the deployed functions, against the boundary that the template really makes.

use serde_json::Value;
use settle_e2e::{Deployment, Sandbox, quick};

use crate::faults::assert_says;

const REACHING_OUT: &str = "
name: $NAME
roles:
  app:
    trust: [ec2.amazonaws.com]
    policies: ['arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess', 'arn:aws:iam::aws:policy/NotInTheEmulator']
    inlinePolicies:
      own:
        Statement:
          - {Effect: Allow, Action: 'sts:AssumeRole', Resource: 'arn:aws:iam::210987654321:role/reader'}
          - Effect: Allow
            Action: iam:CreateServiceLinkedRole
            Resource: '*'
            Condition: {StringEquals: {'iam:AWSServiceName': ecs.amazonaws.com}}";

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().into_iter().flatten().filter_map(|item| item[field].as_str()).collect()
}

async fn can(app: &Deployment, asked: &[&str], exit: i32) -> Value {
    app.sandbox.settle(&[&["can", "-", "app"], asked].concat(), &app.spec(REACHING_OUT)).await.exits(exit)
}

#[tokio::test]
async fn a_plan_and_its_run_say_what_the_default_boundary_takes_away() {
    let app = Deployment::new("findings");
    let spec = quick(REACHING_OUT);

    let plan = app.plan(&spec).await.succeeds();

    assert_eq!(each(&plan["warnings"], "code"), ["outside-boundary"; 2]);
    assert_says(&plan["warnings"], &["AssumableRoles", "ServiceLinkedRoles", r#""line":"#]);
    let gains = each(&plan["access"][0]["gains"], "action");
    assert!(
        gains.contains(&"s3:Get*") && gains.contains(&"sandbox:PolicyNotEmulated") && !gains.contains(&"*"),
        "{gains:?}"
    );
    assert_eq!(each(&plan["access"][0]["blocked"], "action").len(), 2);
    assert_eq!(can(&app, &["s3:GetObject", "arn:aws:s3:::shop/a b"], 0).await["decision"], "allowed");
    assert_eq!(can(&app, &["sts:AssumeRole"], 4).await["decision"], "denied");

    app.apply_with(&spec, &["--strict"]).await.exits(2);
    assert!(app.writes().await.is_empty());
    assert_eq!(app.apply(&spec).await.succeeds()["warnings"], plan["warnings"]);
}

#[tokio::test]
async fn the_two_parameters_open_the_boundary() {
    let roles = "AssumableRoles=arn:aws:iam::210987654321:role/read*,arn:aws:iam::*:role/other";
    let sandbox = Sandbox::private(&["--parameter", roles, "--parameter", "ServiceLinkedRoles=ecs.amazonaws.com"]);
    let app = sandbox.deployment("opened");

    let plan = app.plan(REACHING_OUT).await.succeeds();

    assert_eq!(each(&plan["warnings"], "message"), [""; 0]);
    assert_says(&plan["access"][0]["gains"], &["role/reader", "iam:CreateServiceLinkedRole"]);
    can(&app, &["iam:CreateServiceLinkedRole", "--context", "iam:AWSServiceName=ecs.amazonaws.com"], 0).await;
}

#[tokio::test]
async fn an_adoption_that_would_lose_access_writes_nothing() {
    const POLICY: &str = "arn:aws:iam::aws:policy/IAMFullAccess";
    let app = Deployment::new("losing");
    let role = app.existing_role("app", "ec2.amazonaws.com").await;
    app.direct().iam.attach_role_policy().role_name(&role.name).policy_arn(POLICY).send().await.unwrap();
    let spec =
        format!("roles:\n  app: {{name: $NAME-app, adopt: true, trust: [ec2.amazonaws.com], policies: ['{POLICY}']}}");

    let run = app.apply(&quick(&spec)).await.exits(2);

    assert_says(&run["error"], &["iam:*", "acceptBoundary"]);
    assert!(app.writes().await.is_empty());
    app.apply(&quick(&spec.replace("adopt:", "acceptBoundary: true, adopt:"))).await.succeeds();
}
