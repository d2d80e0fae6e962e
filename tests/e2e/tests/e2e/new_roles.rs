//! Roles and policies: where they are made, what they hold, and when two documents are the same.

use serde_json::json;
use settle_e2e::{ACCOUNT, Deployment, Faults, Sandbox, quick, repository};

use crate::evidence::*;

#[tokio::test]
async fn everything_is_made_under_the_path_and_a_role_has_its_boundary_from_the_start() {
    let test = Deployment::new("path");
    let (path, boundary) = (test.sandbox.output("IamPath"), test.sandbox.output("BoundaryArn"));
    let role = "name: $NAME-fixed, path: /web/, description: Serves, maxSessionDuration: 2h, tags: {tier: web}, trust";
    let spec = format!("tags: {{team: shop}}{}", edited(FLEET, &[("trust", role), ("count: 2", "count: 0")]));

    let run = test.apply(&quick(&spec)).await.succeeds();

    let calls = test.calls().await;
    let created = done(&calls, "CreateRole")[0];
    assert_eq!(created.parameter("Path"), Some(&*format!("{path}web/")));
    assert_eq!(created.parameter("PermissionsBoundary"), Some(boundary));
    assert_eq!(created.caller, "settle-fn-create-role");
    for action in ["CreatePolicy", "CreateInstanceProfile"] {
        assert_eq!(done(&calls, action)[0].parameter("Path"), Some(path));
    }
    let account = test.snapshot().await;
    for (kind, section, key) in [("role", "roles", "app"), ("policy", "policies", "read")] {
        assert_eq!(only(&account, kind)["arn"], arn_of(&run, section, key));
        assert_eq!(only(&account, kind)["tags"]["team"], "shop");
    }
    let role = only(&account, "role");
    assert_eq!(role["arn"], format!("arn:aws:iam::{ACCOUNT}:role{path}web/{}", test.name_for("fixed")));
    assert_eq!([&role["description"], &role["tags"]["tier"]], ["Serves", "web"]);
    assert_eq!(role["maxSessionDuration"], 7200);
}

#[tokio::test]
async fn a_role_that_trusts_another_new_role_succeeds_in_one_run() {
    let test = Deployment::new("chain");
    let spec = std::fs::read_to_string(repository("tests/specs/role-trusts-new-role.yaml")).unwrap();
    test.faults(Faults { principals: never(), ..Faults::calm() }).await;

    test.start(&quick(&edited(&spec, &[("name: chain", "name: $NAME")]))).await;
    refusal(&test, "CreateRole", "Invalid principal in policy").await;
    test.faults(Faults::calm()).await;

    let (run, account) = (test.finish().await.succeeds(), test.snapshot().await);
    let role = |key| &account[&format!("role/{}", name_of(&run, "roles", key))];
    assert_eq!(role("target")["trust"]["Statement"][0]["Principal"]["AWS"], role("caller")["arn"]);
    assert_eq!(role("caller")["inlinePolicies"]["assume"]["Statement"][0]["Resource"], role("target")["arn"]);
}

#[tokio::test]
async fn a_document_that_is_only_reworded_is_no_change_in_the_spec_or_in_iam() {
    let test = Deployment::new("meaning");
    let first = "
        policies:
          read:
            document:
              Statement:
              - {Effect: Allow, Action: ['s3:GetObject', 's3:ListBucket'], Resource: 'arn:aws:s3:::a b+c%20d'}
              - {Effect: Deny, Action: ['s3:PutObject'], Resource: ['*']}
        roles:
          app: {trust: [{var: accountId}], policies: [read]}";
    let reworded = "
        policies:
          read:
            document:
              Statement:
              - {Effect: Deny, Action: 's3:PutObject', Resource: '*'}
              - {Effect: Allow, Action: ['s3:ListBucket', 's3:GetObject'], Resource: ['arn:aws:s3:::a b+c%20d']}
        roles:
          app: {trust: [{join: ['arn:aws:iam::', {var: accountId}, ':root']}], policies: [read]}";
    let run = given(&test, &quick(first)).await;
    assert_mentions(&only(&test.snapshot().await, "policy")["document"], "a b+c%20d");
    let root = format!("arn:aws:iam::{ACCOUNT}:root");
    let statement = json!({"Action": ["sts:AssumeRole"], "Principal": {"AWS": [root]}, "Effect": "Allow"});
    let rewrite = test.direct().iam.update_assume_role_policy().role_name(name_of(&run, "roles", "app"));
    rewrite.policy_document(json!({"Statement": statement, "Version": "2012-10-17"}).to_string()).send().await.unwrap();

    assert_converged(&test, &quick(first)).await;
    test.apply(&quick(reworded)).await.succeeds();
    assert_no_writes(&test).await;
}

fn role_with(managed: usize, inline: usize) -> String {
    let document = json!({"Statement": {"Effect": "Allow", "Action": "sqs:ListQueues", "Resource": "*"}});
    let policies: Vec<_> = (0..managed).map(|index| format!("arn:aws:iam::aws:policy/Policy{index}")).collect();
    let inline: serde_json::Map<_, _> = (0..inline).map(|index| (format!("own{index}"), document.clone())).collect();
    let role = json!({"trust": "ec2.amazonaws.com", "policies": policies, "inlinePolicies": inline});
    quick(&format!("roles: {}", json!({"app": role})))
}

#[tokio::test]
async fn a_role_takes_as_many_policies_as_the_accounts_quota_and_every_page_of_them_is_read() {
    let test = Sandbox::private(&[]).deployment("quota");
    let spec = role_with(12, 6);
    assert_mentions(&refused(&test, &spec, "quota").await["message"], "the quota is 10");

    test.sandbox.proxy.set_faults("", &Faults { policies_per_role: 12, ..Faults::calm() }).await.unwrap();
    given(&test, &spec).await;

    let account = test.snapshot().await;
    assert_eq!(items(&only(&account, "role")["policies"]).len(), 12);
    assert_eq!(only(&account, "role")["inlinePolicies"].as_object().unwrap().len(), 6);
    assert_converged(&test, &spec).await;
    let calls = test.calls().await;
    for list in ["ListAttachedRolePolicies", "ListRolePolicies"] {
        assert!(done(&calls, list).iter().any(|call| call.parameter("Marker").is_some()), "{list} read one page");
    }
}

#[tokio::test]
async fn a_plan_warns_of_a_trusted_provider_that_does_not_exist() {
    let sandbox = Sandbox::private(&["--parameter", "AllowedPrincipals=arn:*", "--parameter", "AllowedOidcSubjects=*"]);
    let test = sandbox.deployment("provider");
    let [oidc, saml] =
        ["oidc-provider/issuer.example", "saml-provider/staff"].map(|it| format!("arn:aws:iam::{ACCOUNT}:{it}"));
    let by_saml = json!({"Effect": "Allow", "Action": "sts:AssumeRoleWithSAML", "Principal": {"Federated": saml}});
    let spec = json!({"roles": {
        "ci": {"trust": [{"oidc": oidc, "subjects": ["repo:shop/web"]}]},
        "staff": {"trustPolicy": {"Statement": by_saml}},
    }});

    let warnings = &test.plan(&spec.to_string()).await.succeeds()["warnings"];
    assert_mentions(warnings, &oidc);
    assert_mentions(warnings, &saml);

    test.direct().iam.create_open_id_connect_provider().url("https://issuer.example").send().await.unwrap();
    let warnings = &test.plan(&spec.to_string()).await.succeeds()["warnings"];
    assert!(!warnings.to_string().contains(&oidc), "{warnings}");
}
