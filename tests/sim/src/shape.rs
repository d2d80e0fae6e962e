//! Random specs. Each gene decides one thing, so changing a few gives a realistic edit.

use rand::Rng;
use serde_json::{Value, json};

use crate::{
    account::{self, BARE_BUCKET, SHARED, allow, aws_policy},
    aws::Aws,
};

pub const GENES: usize = 64;

#[derive(Clone, Debug)]
pub struct Shape {
    pub genes: Vec<u8>,
    /// Leaves out what makes the result depend on earlier specs, or on other deployments: adoption, `retire: manual`,
    /// a changing list of aliases, another tenant's function, and a short deadline.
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
        let mut draft = Draft { genes: self.genes.iter(), is_plain: self.is_plain, tenant, spec: json!({}) };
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
        draft.adoption();
        without_nulls(draft.spec)
    }
}

/// Every method reads the same number of genes, whatever it decides.
struct Draft<'a> {
    genes: std::slice::Iter<'a, u8>,
    is_plain: bool,
    tenant: &'a str,
    spec: Value,
}

impl Draft<'_> {
    fn options(&mut self) {
        self.spec["tags"] = self.pick(json!([null, null, {"team": "red"}, {"team": "blue"}]));
        self.spec["options"] = json!({
            "settle": self.pick(json!(["8s", "8s", "12s"])),
            "onDrift": self.pick(json!(["report", "repair"])),
            "retire": self.pick_unless_plain(json!(["auto", "auto", "auto", "auto", "manual"])),
            "deadline": self.pick_unless_plain(json!(["10m", "10m", "3m", "3m", "25s"])),
        });
    }

    fn policy(&mut self, key: &str) {
        let policy = json!({
            "document": self.pick(json!([allow("s3:GetObject"), allow("s3:PutObject"), allow("sqs:SendMessage")])),
            "description": self.pick(json!([null, null, null, "second"])),
        });
        self.maybe(2, "policies", key, policy);
    }

    fn role(&mut self, key: &str) {
        let (blue, green, fixed) = (format!("{key}-blue-"), format!("{key}-green-"), format!("{}-{key}", self.tenant));
        let mut role =
            self.pick(json!([{}, {"path": "/web/"}, {"namePrefix": blue}, {"namePrefix": green}, {"name": fixed}]));
        let app = self.has("roles", "app").then(|| json!({"arnOf": "roles.app"}));
        let also = self.pick(json!([null, "ecs-tasks.amazonaws.com", app]));
        role["trust"] = json!(["ec2.amazonaws.com", "lambda.amazonaws.com", also]);
        let own = self.pick(json!([null, self.key("policies", "read"), self.key("policies", "write")]));
        role["policies"] = json!([own, self.pick(json!([null, aws_policy(3), aws_policy(4)]))]);
        role["inlinePolicies"] =
            self.pick(json!([null, null, {"x": allow("kms:Decrypt")}, {"x": allow("kms:Encrypt")}]));
        role["description"] = self.pick(json!([null, null, "described"]));
        role["tags"] = self.pick(json!([null, null, {"tier": "1"}]));
        self.maybe(if key == "app" { 8 } else { 2 }, "roles", key, role);
    }

    fn profile(&mut self) {
        let profile = json!({"role": self.some_role(), "namePrefix": self.pick(json!([null, null, "hosts-"]))});
        self.maybe(if profile["role"].is_null() { 1 } else { 3 }, "instanceProfiles", "hosts", profile);
    }

    fn instances(&mut self) {
        let profile = self.key("instanceProfiles", "hosts");
        let group = json!({
            "count": self.pick(json!([1, 2, 2, 3, 0])),
            "instanceProfile": self.pick(json!([profile, profile, profile, null])),
            "imageId": self.pick(json!(["ami-0000000000000000a", "ami-0000000000000000b"])),
            "instanceType": self.pick(json!(["t3.micro", ["t3.scarce", "t3.micro"]])),
            "subnetIds": self.pick(json!([["subnet-0000000a"], ["subnet-0000000a", "subnet-0000000b"]])),
            "securityGroupIds": self.pick(json!([["sg-0000000a"], ["sg-0000000a", "sg-0000000b"]])),
            "tags": self.pick(json!([null, {"fleet": "web"}])),
        });
        self.maybe(2, "instances", "web", group);
    }

    fn function(&mut self) {
        let own = format!("fn-{}", self.tenant);
        let function = json!({
            "functionName": self.pick_unless_plain(json!([own, own, own, own, own, "fn-a"])),
            "role": self.some_role(),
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
        if self.has("instanceProfiles", "hosts") && !ids.is_null() {
            self.spec["associations"]["old"] = json!({"instanceIds": ids, "instanceProfile": "hosts"});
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

    fn adoption(&mut self) {
        let action =
            self.pick_unless_plain(json!([null, null, null, null, null, null, "sqs:ListQueues", "sns:Publish"]));
        let Some(action) = action.as_str() else { return };
        let name = |kind| format!("old-{kind}-{}", self.tenant);
        let (trust, document) = (["ec2.amazonaws.com", "ssm.amazonaws.com"], allow(action));
        self.spec["policies"]["old"] = json!({"name": name("policy"), "adopt": true, "document": document});
        self.spec["roles"]["old"] = json!({"name": name("role"), "adopt": true, "trust": trust, "policies": ["old"]});
        self.spec["instanceProfiles"]["old"] = json!({"name": name("profile"), "adopt": true, "role": "old"});
    }

    fn some_role(&mut self) -> Value {
        let (app, aux) = (self.key("roles", "app"), self.key("roles", "aux"));
        self.pick(json!([app.or(aux), app.or(aux), aux.or(app)]))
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
