//! The part of the account that belongs to one test, read straight from the emulator.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{Filter, Instance};
use aws_sdk_iam::types::{AttachedPolicy, PolicyScopeType, Tag};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::Deployment;

/// Each resource under a key such as `role/NAME`, `policy/NAME`, `profile/NAME`, `user/NAME`, `group/NAME`,
/// `instance/ID`, `function/NAME`, `bucket/NAME`, `service/NAME`, `scaling-group/NAME`, `queue/NAME`, `topic/NAME` or
/// `key/DESCRIPTION`. It leaves out what a rollback cannot restore: times, revisions,
/// version numbers and terminated instances.
pub type Snapshot = BTreeMap<String, Value>;

impl Deployment {
    /// Everything whose name, or one of whose tags, contains this deployment's name.
    pub async fn snapshot(&self) -> Snapshot {
        let parts = tokio::join!(
            self.roles(),
            self.policies(),
            self.profiles(),
            self.users_and_groups(),
            self.instance_states(),
            self.functions(),
            self.buckets(),
            self.services(),
            self.scaling_groups(),
            self.queues_and_topics(),
            self.keys(),
        );
        <[Snapshot; 11]>::from(parts).into_iter().flatten().collect()
    }

    /// The instances with a tag that contains this name, terminated ones left out.
    pub async fn instances(&self) -> Vec<Instance> {
        let tagged = Filter::builder().name("tag-value").values(format!("*{}*", self.name)).build();
        let found = self.direct().ec2.describe_instances().filters(tagged).send().await.expect("instances");
        let instances = found.reservations().iter().flat_map(|reservation| reservation.instances());
        instances.filter(|instance| state(instance) != Some("terminated")).cloned().collect()
    }

    pub(crate) fn mentions(&self, name: &str, tags: &[Tag]) -> bool {
        let mut texts = tags.iter().map(Tag::value).chain([name]);
        texts.any(|text| text.to_lowercase().contains(&self.name.to_lowercase()))
    }

    async fn roles(&self) -> Snapshot {
        let (iam, mut snapshot) = (&self.direct().iam, Snapshot::new());
        let roles = iam.list_roles().send().await.expect("roles").roles;
        for name in
            roles.iter().filter(|role| self.mentions(role.role_name(), role.tags())).map(|role| role.role_name())
        {
            let role = iam.get_role().role_name(name).send().await.expect(name).role.expect(name);
            let attached = iam.list_attached_role_policies().role_name(name).send().await.expect(name);
            let mut inline = BTreeMap::new();
            for policy in iam.list_role_policies().role_name(name).send().await.expect(name).policy_names {
                let found = iam.get_role_policy().role_name(name).policy_name(&policy).send().await.expect(name);
                inline.insert(policy, document(found.policy_document()));
            }
            let description = json!({
                "id": role.role_id(),
                "arn": role.arn(),
                "trust": role.assume_role_policy_document().map(document),
                "description": role.description().unwrap_or_default(),
                "maxSessionDuration": role.max_session_duration(),
                "boundary": role.permissions_boundary().map(|boundary| boundary.permissions_boundary_arn()),
                "tags": tags(role.tags()),
                "policies": arns(attached.attached_policies()),
                "inlinePolicies": inline,
            });
            snapshot.insert(format!("role/{name}"), description);
        }
        snapshot
    }

    async fn policies(&self) -> Snapshot {
        let (iam, mut snapshot) = (&self.direct().iam, Snapshot::new());
        for policy in iam.list_policies().scope(PolicyScopeType::Local).send().await.expect("policies").policies() {
            let name = policy.policy_name().unwrap_or_default();
            if self.mentions(name, policy.tags()) {
                let get = iam.get_policy_version().set_policy_arn(policy.arn.clone());
                let version = get.set_version_id(policy.default_version_id.clone()).send().await.expect(name);
                let description = json!({
                    "id": policy.policy_id(),
                    "arn": policy.arn(),
                    "description": policy.description().unwrap_or_default(),
                    "document": version.policy_version().and_then(|version| version.document()).map(document),
                    "tags": tags(policy.tags()),
                });
                snapshot.insert(format!("policy/{name}"), description);
            }
        }
        snapshot
    }

    async fn profiles(&self) -> Snapshot {
        let profiles = self.direct().iam.list_instance_profiles().send().await.expect("profiles").instance_profiles;
        let ours = profiles.iter().filter(|profile| self.mentions(profile.instance_profile_name(), profile.tags()));
        ours.map(|profile| {
            let description = json!({
                "id": profile.instance_profile_id(),
                "arn": profile.arn(),
                "role": profile.roles().first().map(|role| role.role_name()),
                "tags": tags(profile.tags()),
            });
            (format!("profile/{}", profile.instance_profile_name()), description)
        })
        .collect()
    }

    async fn users_and_groups(&self) -> Snapshot {
        let (iam, mut snapshot) = (&self.direct().iam, Snapshot::new());
        let users = iam.list_users().send().await.expect("users").users;
        for name in users.iter().map(|user| user.user_name()).filter(|name| self.mentions(name, &[])) {
            let attached = iam.list_attached_user_policies().user_name(name).send().await.expect(name);
            snapshot.insert(format!("user/{name}"), json!({"policies": arns(attached.attached_policies())}));
        }
        let groups = iam.list_groups().send().await.expect("groups").groups;
        for name in groups.iter().map(|group| group.group_name()).filter(|name| self.mentions(name, &[])) {
            let attached = iam.list_attached_group_policies().group_name(name).send().await.expect(name);
            snapshot.insert(format!("group/{name}"), json!({"policies": arns(attached.attached_policies())}));
        }
        snapshot
    }

    async fn instance_states(&self) -> Snapshot {
        let describe = |instance: &Instance| {
            let tags = instance.tags().iter().map(|tag| (tag.key().unwrap_or_default(), tag.value()));
            let description = json!({
                "state": state(instance),
                "image": instance.image_id(),
                "type": instance.instance_type().map(|kind| kind.as_str()),
                "subnet": instance.subnet_id(),
                "profile": instance.iam_instance_profile().and_then(|profile| profile.arn()),
                "securityGroups": BTreeSet::from_iter(instance.security_groups().iter().map(|group| group.group_id())),
                "tags": BTreeMap::from_iter(tags),
            });
            (format!("instance/{}", instance.instance_id().unwrap_or_default()), description)
        };
        self.instances().await.iter().map(describe).collect()
    }

    /// `role` is that of `$LATEST`, and `aliases` gives the role behind each alias.
    async fn functions(&self) -> Snapshot {
        let (lambda, mut snapshot) = (&self.direct().lambda, Snapshot::new());
        let functions = lambda.list_functions().max_items(10_000).send().await.expect("functions");
        for function in functions.functions() {
            let name = function.function_name().unwrap_or_default();
            if self.mentions(name, &[]) {
                let mut aliases = BTreeMap::new();
                for alias in lambda.list_aliases().function_name(name).send().await.expect(name).aliases() {
                    let get = lambda.get_function_configuration().function_name(name).set_qualifier(alias.name.clone());
                    aliases.insert(alias.name.clone().unwrap_or_default(), get.send().await.expect(name).role);
                }
                snapshot.insert(format!("function/{name}"), json!({"role": function.role(), "aliases": aliases}));
            }
        }
        snapshot
    }

    async fn buckets(&self) -> Snapshot {
        let (s3, mut snapshot) = (&self.direct().s3, Snapshot::new());
        let buckets = s3.list_buckets().send().await.expect("buckets");
        for name in buckets.buckets().iter().filter_map(|bucket| bucket.name()).filter(|name| self.mentions(name, &[]))
        {
            let policy = match s3.get_bucket_policy().bucket(name).send().await {
                Ok(found) => serde_json::from_str(found.policy().unwrap_or("null")).expect("a policy in JSON"),
                Err(error) if error.raw_response().is_some_and(|reply| reply.status().as_u16() == 404) => Value::Null,
                Err(error) => panic!("cannot read the policy of {name}: {error:?}"),
            };
            snapshot.insert(format!("bucket/{name}"), json!({"policy": policy}));
        }
        snapshot
    }
}

fn state(instance: &Instance) -> Option<&str> {
    Some(instance.state()?.name()?.as_str())
}

fn document(encoded: &str) -> Value {
    serde_json::from_str(&percent_decode_str(encoded).decode_utf8_lossy()).expect("a document in JSON")
}

fn tags(tags: &[Tag]) -> BTreeMap<&str, &str> {
    tags.iter().map(|tag| (tag.key(), tag.value())).collect()
}

fn arns(policies: &[AttachedPolicy]) -> BTreeSet<&str> {
    policies.iter().filter_map(AttachedPolicy::policy_arn).collect()
}
