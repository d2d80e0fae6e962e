//! The account before `settle` touches it: the installation, and what other people own.

use serde_json::{Value, json};
use settle_core::{
    Installation,
    ports::{AwsResult, LaunchSettings, NewEntity, RoleField, RoleSettings, VersionChoice},
};
use settle_spec::{Account, Guardrails, PolicyDocument, Principal, PrincipalKind, Seconds, Tags};

use crate::aws::{ACCOUNT, Aws, Function, Key, LaunchRequest, Policy, bare_settings};

/// Each has a function `fn-NAME`, a service `svc-NAME`, a group `grp-NAME` on the template `lt-NAME`, two instances,
/// and a role, policy and profile `old-KIND-NAME` to adopt.
pub const TENANTS: [&str; 3] = ["a", "b", "c"];
pub const PATH: &str = "/settle/sim/us-east-1/";
pub const BOUNDARY: &str = "arn:aws:iam::123456789012:policy/settle-boundary";
/// The template's default.
pub const MAX_CONCURRENT_RUNS: usize = 50;
pub const FUNCTION_TIMEOUT: Seconds = 20;
pub const LEGACY_ROLE: &str = "arn:aws:iam::123456789012:role/legacy";
pub const LEGACY_PROFILE: &str = "arn:aws:iam::123456789012:instance-profile/legacy";
/// The name of a role, a user, a group and a bucket that every deployment may use.
pub const SHARED: &str = "shared";
/// A bucket with no policy.
pub const BARE_BUCKET: &str = "bare";
/// These two have a statement of their owner's.
pub const QUEUE: &str = "shared-jobs";
pub const TOPIC: &str = "shared-news";
/// A queue with no policy.
pub const BARE_QUEUE: &str = "bare-jobs";
pub const KEY: &str = "1234abcd-12ab-34cd-56ef-1234567890ab";

/// One of twenty. The shared role, user and group have number 0 from the start.
pub fn aws_policy(number: usize) -> String {
    format!("arn:aws:iam::aws:policy/Managed{number}")
}

/// The first runs with the legacy profile; the second is stopped and has none.
pub fn existing_instances(aws: &Aws, tenant: &str) -> Vec<String> {
    aws.ec2.tagged("tenant", tenant).cloned().collect()
}

pub fn shared(kind: PrincipalKind) -> Principal {
    Principal { kind, name: SHARED.into() }
}

pub fn allow(action: &str) -> Value {
    json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": [action], "Resource": "*"}]})
}

pub fn trust(services: &[&str]) -> PolicyDocument {
    let services: Vec<_> = services.iter().map(|service| format!("{service}.amazonaws.com")).collect();
    let statement = json!({"Effect": "Allow", "Principal": {"Service": services}, "Action": "sts:AssumeRole"});
    PolicyDocument(json!({"Version": "2012-10-17", "Statement": [statement]}))
}

pub fn create_outside_role(aws: &mut Aws, name: &str, path: &str, services: &[&str]) -> AwsResult<String> {
    let settings = RoleSettings {
        trust: trust(services),
        description: String::new(),
        max_session_duration: 3600,
        permissions_boundary: None,
    };
    aws.create_role(&NewEntity { path: path.into(), ..outside(name) }, &settings)
}

pub(crate) fn installation() -> Installation {
    let all = || vec!["*".to_owned()];
    Installation {
        id: "0f8fad5b-d9cb-469f-a165-70867728950e".into(),
        name: "sim".into(),
        account: Account { id: ACCOUNT.into(), region: "us-east-1".into(), partition: "aws".into() },
        guardrails: Guardrails {
            path: PATH.into(),
            boundary: BOUNDARY.into(),
            attachable_targets: all(),
            attachable_policies: all(),
            passable_roles: all(),
            managed_functions: all(),
            managed_instances: all(),
            managed_buckets: all(),
            adoptable: all(),
            managed_queues: all(),
            managed_topics: all(),
            managed_keys: all(),
            managed_services: all(),
            managed_groups: all(),
            ..Guardrails::default()
        },
        paused: false,
        max_concurrent_runs: MAX_CONCURRENT_RUNS,
    }
}

pub(crate) fn furnish(aws: &mut Aws) {
    shared_things(aws).expect("an empty account refuses nothing");
    for tenant in TENANTS {
        things_of(aws, tenant).expect("an empty account refuses nothing");
        aws.set_alarm(&alarm_of(tenant), false);
    }
}

fn shared_things(aws: &mut Aws) -> AwsResult<()> {
    let document = PolicyDocument(allow("logs:PutLogEvents"));
    let boundary =
        settle_access::default_boundary(&Account { id: aws.account.id.clone(), ..installation().account }, "sim");
    for (arn, document) in (0..20).map(|number| (aws_policy(number), &document)).chain([(aws.own(BOUNDARY), &boundary)])
    {
        aws.policies.set(crate::aws::folded(&arn), 0, Some(Policy::new(arn, "", document, Tags::new())));
    }
    create_outside_role(aws, "legacy", "/", &["ec2", "lambda", "ecs-tasks"])?;
    aws.create_profile(&outside("legacy"))?;
    aws.add_role_to_profile("legacy", "legacy")?;
    create_outside_role(aws, SHARED, "/", &["ec2"])?;
    aws.users_and_groups.extend([PrincipalKind::User, PrincipalKind::Group].map(shared));
    for kind in [PrincipalKind::Role, PrincipalKind::User, PrincipalKind::Group] {
        aws.attach_policy(&shared(kind), &aws_policy(0))?;
    }
    for bucket in [SHARED, BARE_BUCKET] {
        aws.buckets.set(bucket.into(), 0, Some(None));
    }
    let statement = json!({
        "Sid": "Audit",
        "Effect": "Allow",
        "Principal": {"AWS": aws.own(LEGACY_ROLE)},
        "Action": "s3:GetObject",
        "Resource": "arn:aws:s3:::shared/audit/*",
    });
    aws.put_bucket_policy(SHARED, &json!({"Version": "2012-10-17", "Statement": [statement]}).to_string())?;

    let account = aws.account.id.clone();
    let owners = |action| {
        let statement = json!({"Sid": "Owner", "Effect": "Allow", "Principal": {"AWS": account}, "Action": action, "Resource": "*"});
        Some(json!({"Version": "2008-10-17", "Statement": [statement]}))
    };
    aws.queues.set(QUEUE.into(), 0, Some(owners("sqs:*")));
    aws.queues.set(BARE_QUEUE.into(), 0, Some(None));
    aws.topics.set(TOPIC.into(), 0, Some(owners("SNS:Subscribe")));
    aws.keys.set(KEY.into(), 0, Some(Key::default()));
    Ok(())
}

fn things_of(aws: &mut Aws, tenant: &str) -> AwsResult<()> {
    let (legacy_role, legacy_profile) = (aws.own(LEGACY_ROLE), aws.own(LEGACY_PROFILE));
    aws.functions.insert(format!("fn-{tenant}"), Function::new(&legacy_role, FUNCTION_TIMEOUT, &["live", "beta"]));
    for (index, profile) in [Some(legacy_profile.as_str()), None].into_iter().enumerate() {
        let settings = LaunchSettings { profile: profile.map(str::to_owned), ..bare_settings() };
        let (token, tags) = (format!("{tenant}{index}"), Tags::from([("tenant".into(), tenant.into())]));
        let id = aws.run_instance(LaunchRequest { token, instance_type: None, subnet: None, tags, settings })?.id;
        aws.edit_instance(&id, |instance| instance.stopped = profile.is_none())?;
    }
    aws.create_service(&format!("svc-{tenant}"), &RoleField::ALL.map(|field| (field, legacy_role.clone())).into());
    aws.create_launch_template(&format!("lt-{tenant}"), Some(legacy_profile.as_str()));
    aws.create_group(&format!("grp-{tenant}"), &format!("lt-{tenant}"), VersionChoice::Number(1), 2);
    let [role, policy, profile] = ["role", "policy", "profile"].map(|kind| format!("old-{kind}-{tenant}"));
    create_outside_role(aws, &role, "/", &["ec2"])?;
    aws.create_policy(&outside(&policy), "", &PolicyDocument(allow("sqs:ListQueues")))?;
    aws.attach_policy(&Principal::role(&role), &aws.iam_arn("policy", "/", &policy))?;
    aws.create_profile(&outside(&profile))?;
    aws.add_role_to_profile(&profile, &role)
}

fn outside(name: &str) -> NewEntity {
    NewEntity { name: name.into(), path: "/".into(), tags: Tags::new() }
}

pub fn alarm_of(tenant: &str) -> String {
    format!("{tenant}-errors")
}
