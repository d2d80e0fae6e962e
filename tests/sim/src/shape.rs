//! Random specs. Each gene decides one thing, so changing a few gives a realistic edit.

use rand::Rng;
use serde_json::{Value, json};

use crate::{
    account::{self, BARE_BUCKET, BARE_QUEUE, KEY, PATH, QUEUE, SHARED, TOPIC, allow, aws_policy},
    aws::{Aws, CLUSTER, Subject},
};

pub const GENES: usize = 103;

/// The keys that some specs rename.
pub(crate) const RENAMED: [(&str, &str); 13] = [
    ("queueGrants", "jobs"),
    ("topicGrants", "news"),
    ("keyGrants", "data"),
    ("services", "site"),
    ("autoScalingGroups", "workers"),
    ("policies", "read"),
    ("roles", "app"),
    ("instanceProfiles", "hosts"),
    ("instances", "web"),
    ("functions", "api"),
    ("attachments", "role"),
    ("associations", "old"),
    ("bucketGrants", "assets"),
];

#[derive(Clone, Debug)]
pub struct Shape {
    pub genes: Vec<u8>,
    /// Leaves out what makes the result depend on earlier specs, or on other deployments: adoption, `retire`, renames,
    /// a changing list of aliases, a profile of fixed name, another tenant's resources, and a short deadline.
    pub is_plain: bool,
}

impl Shape {
    pub fn random(rng: &mut impl Rng, is_plain: bool) -> Self {
        Self { genes: (0..GENES).map(|_| rng.random()).collect(), is_plain }
    }

    pub fn mutate(&mut self, rng: &mut impl Rng) {
        for _ in 0..rng.random_range(1..GENES / 2) {
            self.genes[rng.random_range(0..GENES)] = rng.random();
        }
    }

    /// The spec for one of [`account::TENANTS`].
    pub fn document(&self, tenant: &str, aws: &Aws) -> Value {
        let mut draft = Draft { genes: self.genes.iter(), is_plain: self.is_plain, tenant, aws, spec: json!({}) };
        draft.options();
        draft.policy("read");
        draft.policy("write");
        draft.role("app");
        draft.role("aux");
        draft.profile();
        draft.instances();
        draft.function();
        draft.attachments();
        draft.association(&account::existing_instances(aws, tenant));
        draft.grant();
        draft.other_grants();
        draft.service();
        draft.group();
        draft.adoption();
        draft.renames();
        without_nulls(draft.spec)
    }
}

/// Every method reads the same number of genes, whatever it decides.
struct Draft<'a> {
    genes: std::slice::Iter<'a, u8>,
    is_plain: bool,
    tenant: &'a str,
    aws: &'a Aws,
    spec: Value,
}

impl Draft<'_> {
    fn options(&mut self) {
        self.spec["tags"] = self.pick(json!([null, null, {"team": "red"}, {"team": "blue"}]));
        self.spec["options"] = json!({
            "settle": self.pick(json!(["8s", "8s", "12s"])),
            "onDrift": self.pick(json!(["report", "repair"])),
            "retire": self.pick_unless_plain(json!(["auto", "auto", "auto", "auto", "manual", "90s"])),
            "bake": self.pick(json!([null, null, null, {"time": "20s", "alarms": [account::alarm_of(self.tenant)]}])),
            "deadline": self.pick_unless_plain(json!(["10m", "10m", "3m", "3m", "25s"])),
        });
    }

    fn policy(&mut self, key: &str) {
        let fixed = format!("{}-{key}", self.tenant);
        let mut policy = self.pick(json!([{}, {}, {"description": "second"}, {"name": fixed}]));
        policy["document"] = self.pick(json!([allow("s3:GetObject"), allow("s3:PutObject"), allow("sqs:SendMessage")]));
        self.maybe(2, "policies", key, policy);
    }

    fn role(&mut self, key: &str) {
        let (blue, green, fixed) = (format!("{key}-blue-"), format!("{key}-green-"), format!("{}-{key}", self.tenant));
        let mut role = self.pick(json!([
            {}, {"path": "/web/"}, {"namePrefix": blue}, {"namePrefix": green}, {"name": fixed},
            {"name": fixed, "adopt": true},
        ]));
        let app = self.has("roles", "app").then(|| json!({"arnOf": "roles.app"}));
        let also = self.pick(json!([null, "ecs-tasks.amazonaws.com", app]));
        role["trust"] = json!(["ec2.amazonaws.com", "lambda.amazonaws.com", also]);
        let own = self.pick(json!([null, self.key("policies", "read"), self.key("policies", "write")]));
        let managed = self.pick(json!([null, aws_policy(3), aws_policy(4)]));
        role["policies"] = json!([own, self.or_another_tenants("policy", managed)]);
        role["inlinePolicies"] =
            self.pick(json!([null, null, {"x": allow("kms:Decrypt")}, {"x": allow("kms:Encrypt")}]));
        role["description"] = self.pick(json!([null, null, "described"]));
        role["tags"] = self.pick(json!([null, null, {"tier": "1"}]));
        self.maybe(if key == "app" { 8 } else { 2 }, "roles", key, role);
    }

    fn profile(&mut self) {
        let own = self.some_role();
        let fixed = (!self.is_plain).then(|| format!("{}-hosts", self.tenant));
        let mut profile = self.pick(json!([{}, {}, {"namePrefix": "hosts-"}, {"name": fixed}]));
        profile["role"] = self.or_another_tenants("role", own);
        self.maybe(if profile["role"].is_null() { 1 } else { 3 }, "instanceProfiles", "hosts", profile);
    }

    fn instances(&mut self) {
        let profile = self.some_profile();
        let group = json!({
            "count": self.pick(json!([1, 2, 2, 3, 0])),
            "instanceProfile": self.pick(json!([profile, profile, profile, null])),
            "imageId": self.pick(json!(["ami-0000000000000000a", "ami-0000000000000000b"])),
            "instanceType": self.pick(json!(["t3.micro", ["t3.scarce", "t3.micro"]])),
            "subnetIds": self.pick(json!([["subnet-0000000a"], ["subnet-0000000a", "subnet-0000000b"]])),
            "securityGroupIds": self.pick(json!([["sg-0000000a"], ["sg-0000000a", "sg-0000000b"], null])),
            "metadataOptions": self.pick(json!([{"hopLimit": 1}, {"hopLimit": 2}, {"hopLimit": 2, "httpTokens": "optional"}])),
            "tags": self.pick(json!([null, {"fleet": "web"}])),
        });
        self.maybe(2, "instances", "web", group);
    }

    fn function(&mut self) {
        let (own, role) = (format!("fn-{}", self.tenant), self.some_role());
        let function = json!({
            "functionName": self.pick_unless_plain(json!([own, own, own, own, own, "fn-a"])),
            "role": self.or_another_tenants("role", role),
            "aliases": self.pick_unless_plain(json!([["live"], ["live", "beta"], null])),
            "check": self.pick(json!([null, {"payload": {"ping": "yes"}}])),
        });
        self.maybe(if function["role"].is_null() { 1 } else { 2 }, "functions", "api", function);
    }

    fn attachments(&mut self) {
        for kind in ["role", "user", "group"] {
            let own = self.key("policies", "read");
            let policies = self.pick(json!([[aws_policy(1)], [aws_policy(0), aws_policy(1)], [aws_policy(2), own]]));
            let odds = if kind == "role" { json!([false, true]) } else { json!([false, false, false, true]) };
            if self.pick(odds) == true {
                self.spec["attachments"][kind] = json!({kind: SHARED, "policies": policies});
            }
        }
    }

    fn association(&mut self, ids: &[String]) {
        let ids = self.pick(json!([null, null, null, [ids[0]], [ids[1]], ids]));
        let profile = self.some_profile();
        if !profile.is_null() && !ids.is_null() {
            self.spec["associations"]["old"] = json!({"instanceIds": ids, "instanceProfile": profile});
        }
    }

    fn grant(&mut self) {
        let grant = json!({
            "bucket": self.pick(json!([null, null, null, SHARED, SHARED, BARE_BUCKET])),
            "role": self.some_role(),
            "actions": self.pick(json!([["s3:GetObject"], ["s3:GetObject", "s3:ListBucket"]])),
            "prefixes": self.pick(json!([null, ["public/"]])),
        });
        if !grant["role"].is_null() && !grant["bucket"].is_null() {
            self.spec["bucketGrants"]["assets"] = grant;
        }
    }

    /// These are rarer than the rest, since their waits make a seed slow.
    fn other_grants(&mut self) {
        let queue = json!({
            "queue": self.pick(json!([QUEUE, QUEUE, BARE_QUEUE])),
            "actions": self.pick(json!([["sqs:SendMessage"], ["sqs:SendMessage", "sqs:ReceiveMessage"]])),
        });
        let topic =
            json!({"topic": TOPIC, "actions": self.pick(json!([["sns:Publish"], ["sns:Publish", "sns:Subscribe"]]))});
        let key = json!({"key": KEY, "operations": self.pick(json!([["Decrypt"], ["Decrypt", "Encrypt"]]))});
        for (section, name, mut grant) in
            [("queueGrants", "jobs", queue), ("topicGrants", "news", topic), ("keyGrants", "data", key)]
        {
            grant["role"] = self.some_role();
            if self.gene().is_multiple_of(5) && !grant["role"].is_null() {
                self.spec[section][name] = grant;
            }
        }
    }

    fn service(&mut self) {
        let (own, other) = (self.some_role(), self.some_role());
        let role = self.or_another_tenants("role", own);
        let (task, execution) = match self.gene() % 4 {
            0 => (Value::Null, role),
            1 => (role, other),
            _ => (role, Value::Null),
        };
        if !self.gene().is_multiple_of(3) || (task.is_null() && execution.is_null()) {
            return;
        }
        for key in [&task, &execution].into_iter().filter_map(Value::as_str) {
            let trust = self.spec.pointer_mut(&format!("/roles/{key}/trust")).and_then(Value::as_array_mut);
            let tasks = json!("ecs-tasks.amazonaws.com");
            if let Some(trust) = trust.filter(|trust| !trust.contains(&tasks)) {
                trust.push(tasks);
            }
        }
        let name = format!("svc-{}", self.tenant);
        self.spec["services"]["site"] =
            json!({"cluster": CLUSTER, "serviceName": name, "taskRole": task, "executionRole": execution});
    }

    fn group(&mut self) {
        let (profile, is_wanted) = (self.some_profile(), self.gene().is_multiple_of(3));
        if is_wanted && !profile.is_null() {
            let name = format!("grp-{}", self.tenant);
            self.spec["autoScalingGroups"]["workers"] = json!({"groupName": name, "instanceProfile": profile});
        }
    }

    fn adoption(&mut self) {
        let action = self.pick_unless_plain(json!([null, null, null, null, null, "sqs:ListQueues", "sns:Publish"]));
        let Some(action) = action.as_str() else { return };
        let name = |kind| format!("old-{kind}-{}", self.tenant);
        let (trust, document) = (["ec2.amazonaws.com", "ssm.amazonaws.com"], allow(action));
        self.spec["policies"]["old"] = json!({"name": name("policy"), "adopt": true, "document": document});
        self.spec["roles"]["old"] = json!({"name": name("role"), "adopt": true, "trust": trust, "policies": ["old"]});
        self.spec["instanceProfiles"]["old"] = json!({"name": name("profile"), "adopt": true, "role": "old"});
    }

    /// A later spec without these renames takes the resources back to their first keys.
    fn renames(&mut self) {
        if self.pick_unless_plain(json!([false, false, false, true])) == false {
            return;
        }
        refer_to_renamed_keys(&mut self.spec);
        for (section, key) in RENAMED {
            let Some(mut entry) = self.spec.get_mut(section).and_then(|it| it.as_object_mut()?.remove(key)) else {
                continue;
            };
            entry["movedFrom"] = json!(key);
            self.spec[section][renamed(key)] = entry;
        }
    }

    fn some_role(&mut self) -> Value {
        let (app, aux) = (self.key("roles", "app"), self.key("roles", "aux"));
        self.pick(json!([app.or(aux), app.or(aux), aux.or(app)]))
    }

    fn some_profile(&mut self) -> Value {
        self.or_another_tenants("instance-profile", json!(self.key("instanceProfiles", "hosts")))
    }

    /// Now and then the ARN of an entity that another tenant has at this moment, even one that is still being made.
    fn or_another_tenants(&mut self, kind: &str, own: Value) -> Value {
        let (aws, gene) = (self.aws, self.gene());
        if self.is_plain || !gene.is_multiple_of(3) {
            return own;
        }
        let roles = aws.roles.all().map(|(name, role)| (Subject::role(name), &role.arn));
        let policies = aws.policies.all().map(|(name, policy)| (Subject::policy(name), &policy.arn));
        let profiles = aws.profiles.all().map(|(name, profile)| (Subject::profile(name), &profile.arn));
        let mut theirs: Vec<_> = roles.chain(policies).chain(profiles).collect();
        theirs.retain(|(subject, arn)| {
            arn.contains(&format!(":{kind}{PATH}")) && aws.owner(subject) != Some(self.tenant)
        });
        theirs.get(gene / 3 % theirs.len().max(1)).map_or(own, |(_, arn)| json!(arn))
    }

    /// Leaves it out once in `odds`.
    fn maybe(&mut self, odds: usize, section: &str, key: &str, entry: Value) {
        if !self.gene().is_multiple_of(odds) {
            self.spec[section][key] = entry;
        }
    }

    fn has(&self, section: &str, key: &str) -> bool {
        !self.spec[section][key].is_null()
    }

    fn key(&self, section: &str, key: &'static str) -> Option<&'static str> {
        self.has(section, key).then_some(key)
    }

    fn pick(&mut self, mut choices: Value) -> Value {
        let count = choices.as_array().map_or(1, Vec::len);
        choices[self.gene() % count].take()
    }

    fn pick_unless_plain(&mut self, choices: Value) -> Value {
        let first = choices[0].clone();
        let picked = self.pick(choices);
        if self.is_plain { first } else { picked }
    }

    fn gene(&mut self) -> usize {
        usize::from(*self.genes.next().expect("GENES covers every choice"))
    }
}

pub(crate) fn renamed(key: &str) -> String {
    format!("{key}2")
}

fn refer_to_renamed_keys(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(refer_to_renamed_keys),
        Value::Object(fields) => fields.values_mut().for_each(refer_to_renamed_keys),
        Value::String(key) if ["read", "app", "roles.app", "hosts"].contains(&key.as_str()) => *key = renamed(key),
        _ => {}
    }
}

fn without_nulls(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().filter(|item| !item.is_null()).map(without_nulls).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(key, field)| (key, without_nulls(field)))
            .collect(),
        leaf => leaf,
    }
}
