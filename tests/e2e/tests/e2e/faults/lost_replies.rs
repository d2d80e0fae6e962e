//! Each kind of write loses its first reply somewhere in a deployment's life. Most such writes hold their step up
//! until the lease expires, so the writes are spread over several lives, in sandboxes of their own.

use futures::future::join_all;
use serde_json::json;
use settle_e2e::{ActiveRule, Deployment, Effect, READ_POLICY, Rule, Sandbox, quick};

#[tokio::test]
async fn a_lost_reply_to_any_write_to_a_role_policy_or_profile_leaves_no_twin_or_orphan() {
    let sandbox = &Sandbox::private(&[]);
    // For each life: what loses its reply in the first apply, in the second, and in the destroy.
    let lives: [[&[&str]; 3]; 4] = [
        [
            &["CreateRole", "CreatePolicy", "CreateInstanceProfile"],
            &["UntagRole", "UntagPolicy", "UntagInstanceProfile"],
            &["DetachRolePolicy"],
        ],
        [&["AddRoleToInstanceProfile"], &["TagRole", "TagPolicy", "TagInstanceProfile"], &["DeleteRolePolicy"]],
        [&["AttachRolePolicy"], &["UpdateAssumeRolePolicy", "CreatePolicyVersion"], &["RemoveRoleFromInstanceProfile"]],
        [&["PutRolePolicy"], &["UpdateRole"], &["DeleteInstanceProfile", "DeleteRole", "DeletePolicy"]],
    ];
    join_all(lives.map(async |actions| life_of_an_identity(sandbox, &actions.concat()).await)).await;
}

#[tokio::test]
async fn a_lost_reply_to_any_write_to_an_instance_or_a_shared_target_leaves_no_twin_or_orphan() {
    let sandbox = &Sandbox::private(&[]);
    tokio::join!(
        life_of_an_instance(sandbox, &["RunInstances", "ModifyInstanceAttribute", "DeleteTags"]),
        life_of_an_instance(sandbox, &["CreateTags", "TerminateInstances"]),
        life_on_shared_targets(sandbox),
        async {
            life_on_instances(sandbox).await;
            adoption(sandbox).await;
        },
    );
}

#[tokio::test]
async fn a_lost_reply_to_any_write_to_a_function_or_in_a_rollback_leaves_no_extra_version() {
    let sandbox = &Sandbox::private(&[]);
    tokio::join!(
        life_on_a_function(sandbox, &["UpdateFunctionConfiguration", "UpdateAlias"]),
        life_on_a_function(sandbox, &["PublishVersion"]),
        rollback(sandbox),
    );
}

async fn life_of_an_identity(sandbox: &Sandbox, actions: &[&str]) {
    let spec = |tag: &str, service: &str, action: &str| {
        quick(&format!(
            "
            tags: {{{tag}: x}}
            policies: {{read: {{document: {{Statement: [{{Effect: Allow, Action: '{action}', Resource: '*'}}]}}}}}}
            roles:
              app:
                trust: [ec2.amazonaws.com, {service}.amazonaws.com]
                description: For {service}
                policies: [read]
                inlinePolicies: {{own: {READ_POLICY}}}
            instanceProfiles: {{app: {{role: app}}}}"
        ))
    };
    let life = Life::begin(sandbox.deployment("lost"), actions).await;
    for spec in [spec("old", "lambda", "sqs:ListQueues"), spec("new", "ssm", "sns:ListTopics")] {
        let run = life.apply(&spec, "1 policy, 1 profile, 1 role").await;
        let policy = run["outputs"]["policies"]["read"]["arn"].as_str().unwrap();
        let versions = life.deployment.direct().iam.list_policy_versions().policy_arn(policy).send().await.unwrap();
        assert_eq!(versions.versions().len(), if spec.contains("sns:") { 2 } else { 1 }, "{actions:?}");
    }
    life.end().await;
}

async fn life_of_an_instance(sandbox: &Sandbox, actions: &[&str]) {
    let life = Life::begin(sandbox.deployment("lost"), actions).await;
    for (tag, group) in [("old", "sg-0a1b2c3d"), ("new", "sg-1a2b3c4d")] {
        let spec = format!(
            "
            instances:
              web:
                imageId: ami-0123456789abcdef0
                instanceType: t3.micro
                securityGroupIds: [{group}]
                tags: {{{tag}: x}}"
        );
        life.apply(&quick(&spec), "1 instance").await;
    }
    life.end().await;
}

async fn life_on_shared_targets(sandbox: &Sandbox) {
    let actions = &[
        "AttachUserPolicy",
        "AttachGroupPolicy",
        "PutBucketPolicy",
        "DetachUserPolicy",
        "DetachGroupPolicy",
        "DeleteBucketPolicy",
    ];
    let host = sandbox.deployment("lost");
    tokio::join!(host.existing_user("user"), host.existing_group("group"), host.existing_bucket("bucket"));
    let spec = "
        roles: {app: {trust: [ec2.amazonaws.com]}}
        attachments:
          user: {user: $NAME-user, policies: ['arn:aws:iam::aws:policy/ReadOnlyAccess']}
          group: {group: $NAME-group, policies: ['arn:aws:iam::aws:policy/ReadOnlyAccess']}
        bucketGrants: {read: {bucket: $NAME-bucket, role: app, actions: ['s3:GetObject']}}";
    let life = Life::begin(host, actions).await;
    life.apply(&quick(spec), "1 bucket, 1 group, 1 role, 1 user").await;
    let bucket = &life.deployment.snapshot().await[&format!("bucket/{}-bucket", life.deployment.name)];
    assert_eq!(bucket["policy"]["Statement"].as_array().unwrap().len(), 1);
    life.end().await;
}

async fn life_on_a_function(sandbox: &Sandbox, actions: &[&str]) {
    let host = sandbox.deployment("lost");
    let function = host.existing_function("api").await;
    let life = Life::begin(host, actions).await;
    life.apply(&quick(&life.deployment.example("function-role-blue")), "1 function, 2 role").await;
    assert_eq!(versions(&life.deployment, &function.name).await, ["$LATEST", "1", "2"], "{actions:?}");
    life.end().await;
}

async fn life_on_instances(sandbox: &Sandbox) {
    let host = sandbox.deployment("lost");
    let (old, new) = tokio::join!(host.existing_profile("old"), host.existing_profile("new"));
    let bare = host.existing_instance("bare", None).await;
    let running = host.existing_instance("running", Some(&old)).await;
    let stopped = host.existing_instance("stopped", Some(&old)).await;
    host.direct().ec2.stop_instances().instance_ids(&stopped).send().await.unwrap();
    let association = crate::existing::association_of(&host, &stopped).await;
    let mut life = Life::begin(host, &["AssociateIamInstanceProfile", "ReplaceIamInstanceProfileAssociation"]).await;
    // This call names nothing but the association.
    let rule = lose("DisassociateIamInstanceProfile").containing(association);
    life.losses.push(("DisassociateIamInstanceProfile".into(), ActiveRule::add(&life.deployment.sandbox, rule).await));
    let spec = format!(
        "associations: {{fleet: {{instanceIds: [{bare}, {running}, {stopped}], instanceProfile: '{}'}}}}",
        new.arn
    );
    life.apply(&quick(&spec), "3 instance, 2 profile, 2 role").await;
    life.end().await;
}

async fn adoption(sandbox: &Sandbox) {
    let host = sandbox.deployment("lost");
    host.existing_role("app", "ec2.amazonaws.com").await;
    let mut life = Life::begin(host, &["PutRolePermissionsBoundary"]).await;
    life.apply(&quick("roles: {app: {name: $NAME-app, adopt: true, trust: [ec2.amazonaws.com]}}"), "1 role").await;
    // What is adopted is owned, and so deleted.
    life.before.clear();
    life.end().await;
}

async fn rollback(sandbox: &Sandbox) {
    let host = sandbox.deployment("lost");
    let function = host.existing_function("api").await;
    let policy = |action| {
        format!(
            "policies: {{read: {{document: {{Statement: [{{Effect: Allow, Action: '{action}', Resource: '*'}}]}}}}}}"
        )
    };
    let life = Life::begin(host, &["SetDefaultPolicyVersion", "DeletePolicyVersion", "DeleteFunction"]).await;
    life.apply(&quick(&policy("sqs:ListQueues")), "1 function, 1 policy, 1 role").await;
    let before = life.deployment.snapshot().await;
    let failing = "
roles: {app: {trust: [lambda.amazonaws.com]}}
functions: {api: {functionName: $NAME-api, role: app, aliases: [live], check: {payload: {fail: true}}}}";

    let run = life.deployment.apply(&quick(&(policy("sns:ListTopics") + failing))).await.exits(1);

    assert_eq!(run["error"]["resource"], "functions.api");
    assert_eq!(life.deployment.snapshot().await, before);
    assert_eq!(versions(&life.deployment, &function.name).await, ["$LATEST", "1"]);
    life.end().await;
}

async fn versions(deployment: &Deployment, function: &str) -> Vec<String> {
    let list = deployment.direct().lambda.list_versions_by_function().function_name(function).send().await.unwrap();
    let mut versions: Vec<_> = list.versions().iter().filter_map(|version| version.version.clone()).collect();
    versions.sort();
    versions
}

fn lose(action: &str) -> Rule {
    Rule::new(Effect::LoseReply).action(action).times(1)
}

struct Life {
    deployment: Deployment,
    before: settle_e2e::Snapshot,
    losses: Vec<(String, ActiveRule)>,
}

impl Life {
    async fn begin(deployment: Deployment, actions: &[&str]) -> Self {
        let losses = join_all(actions.iter().map(async |&action| (action.into(), deployment.rule(lose(action)).await)));
        Self { losses: losses.await, before: deployment.snapshot().await, deployment }
    }

    async fn apply(&self, spec: &str, census: &str) -> serde_json::Value {
        let (deployment, case) = (&self.deployment, &self.losses[0].0);
        let run = deployment.apply(spec).await.succeeds();
        assert_eq!(deployment.census().await, census, "{case}");
        assert_eq!(deployment.plan(spec).await.succeeds()["steps"], json!([]), "{case}");
        assert_eq!(deployment.locks().await, [""; 0], "{case}");
        run
    }

    async fn end(self) {
        self.deployment.destroy().await.succeeds();
        self.deployment.assert_back_to(&self.before).await;
        for (action, rule) in &self.losses {
            assert_eq!(rule.fired().await, 1, "{action} was never called");
        }
    }
}
