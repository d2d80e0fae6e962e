//! Random roles and requests, from few enough parts that they often meet.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use settle_access::{Context, Layer, Permissions};

use crate::{document, with};

const OBJECTS: &[&str] = &[
    "arn:aws:s3:::shop/a.png",
    "arn:aws:s3:::shop/red/b.txt",
    "arn:aws:s3:::shop/Red/a.png",
    "arn:aws:s3:::shop-logs/a",
];
const BUCKETS: &[&str] = &["arn:aws:s3:::shop", "arn:aws:s3:::shop-logs"];
const QUEUES: &[&str] = &["arn:aws:sqs:eu-west-1:123456789012:jobs", "arn:aws:sqs:us-east-1:123456789012:red"];
const ACTIONS: &[(&str, &[&str])] = &[
    ("s3:GetObject", OBJECTS),
    ("s3:PutObject", OBJECTS),
    ("s3:GetObjectAcl", OBJECTS),
    ("s3:ListBucket", BUCKETS),
    ("sqs:SendMessage", QUEUES),
    ("sqs:GetQueueUrl", QUEUES),
    ("ec2:DescribeVpcs", &["*"]),
];
const ACTION_PATTERNS: &[&str] = &[
    "*",
    "s3:*",
    "s3:*",
    "s3:Get*",
    "S3:getobject",
    "s3:*Object",
    "s3:???Object",
    "s3:ListBucket",
    "sqs:*",
    "sqs:SendMessage",
    "ec2:Describe*",
];
const RESOURCE_PATTERNS: &[&str] = &[
    "*",
    "*",
    "*",
    "arn:aws:s3:::*",
    "arn:aws:s3:::shop",
    "arn:aws:s3:::shop*",
    "arn:aws:s3:::shop/*",
    "arn:aws:s3:::shop/red/*",
    "arn:aws:s3:::*.png",
    "arn:aws:s3:::shop/?.png",
    "arn:aws:s3:::shop/${aws:PrincipalTag/team}/*",
    "arn:aws:sqs:*:*:jobs",
    "arn:aws:sqs:eu-*:123456789012:*",
];

/// A condition key, with the operators and the values for policies, and the values for requests.
struct Key(&'static str, &'static [&'static str], &'static [&'static str], &'static [&'static str]);

const STRING: &[&str] = &[
    "StringEquals",
    "StringNotEquals",
    "StringLike",
    "StringNotLike",
    "StringEqualsIgnoreCase",
    "StringNotEqualsIgnoreCase",
];
const NUMERIC: &[&str] = &[
    "NumericEquals",
    "NumericNotEquals",
    "NumericLessThan",
    "NumericLessThanEquals",
    "NumericGreaterThan",
    "NumericGreaterThanEquals",
];
const DATE: &[&str] =
    &["DateEquals", "DateNotEquals", "DateLessThan", "DateLessThanEquals", "DateGreaterThan", "DateGreaterThanEquals"];
const TIMES: &[&str] = &["2026-01-01T00:00:00Z", "2026-06-01T12:00:00Z", "2027-01-01T00:00:00Z"];
const TOPICS: &[&str] = &["arn:aws:sns:eu-west-1:123456789012:news", "arn:aws:sns:us-east-1:210987654321:alerts"];
/// A variable names it, and iam-simulate is no oracle where a variable is absent.
const TEAM: &str = "aws:PrincipalTag/team";
const SEVERAL: &str = "aws:CalledVia";
const KEYS: &[Key] = &[
    Key(TEAM, STRING, &["red", "RED", "r*", "bl?e"], &["red", "Red", "blue"]),
    Key("aws:UserAgent", STRING, &["cli", "c*", "${aws:PrincipalTag/team}"], &["cli", "CLI", "red"]),
    Key(SEVERAL, STRING, &["a.amazonaws.com", "b.*"], &["a.amazonaws.com", "b.amazonaws.com", "c.amazonaws.com"]),
    Key("aws:MultiFactorAuthAge", NUMERIC, &["60", "600"], &["59", "60", "3600"]),
    Key("aws:TokenIssueTime", DATE, TIMES, TIMES),
    Key("aws:SecureTransport", &["Bool"], &["true", "false"], &["true", "false"]),
    Key(
        "aws:SourceIp",
        &["IpAddress", "NotIpAddress"],
        &["10.0.0.0/8", "10.1.2.3/32"],
        &["10.1.2.3", "10.9.9.9", "192.0.2.1"],
    ),
    Key(
        "aws:SourceArn",
        &["ArnLike", "ArnNotLike", "ArnEquals", "ArnNotEquals"],
        &["arn:aws:sns:*:*:news", TOPICS[1]],
        TOPICS,
    ),
];

pub struct Generator(pub ChaCha8Rng);

#[derive(Clone, Debug)]
pub struct Role {
    pub policies: Vec<Vec<Value>>,
    pub boundary: Option<Vec<Value>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub action: &'static str,
    pub resource: &'static str,
    /// Every key. One without values is absent.
    pub keys: BTreeMap<&'static str, Vec<String>>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn one<T: Copy>(&mut self, items: &[T]) -> T {
        *items.choose(&mut self.0).unwrap()
    }

    fn some(&mut self, items: &[&str]) -> Vec<String> {
        (0..self.0.random_range(1..=2)).map(|_| self.one(items).to_owned()).collect()
    }

    pub fn role(&mut self) -> Role {
        let policies = (0..self.0.random_range(1..=2)).map(|_| self.statements()).collect();
        Role { policies, boundary: self.0.random_bool(0.4).then(|| self.statements()) }
    }

    /// The same role, with one statement added, replaced or removed.
    pub fn edited(&mut self, role: &Role) -> Role {
        let mut edited = role.clone();
        let statements =
            edited.boundary.as_mut().filter(|_| self.0.random_bool(0.3)).unwrap_or(&mut edited.policies[0]);
        if self.0.random_bool(0.6) {
            statements.remove(self.0.random_range(0..statements.len()));
        }
        if self.0.random_bool(0.7) {
            statements.push(self.statement());
        }
        edited
    }

    fn statements(&mut self) -> Vec<Value> {
        (0..self.0.random_range(2..=4)).map(|_| self.statement()).collect()
    }

    fn statement(&mut self) -> Value {
        let mut statement = json!({"Effect": if self.0.random_bool(0.8) { "Allow" } else { "Deny" }});
        statement[if self.0.random_bool(0.85) { "Action" } else { "NotAction" }] = self.some(ACTION_PATTERNS).into();
        statement[if self.0.random_bool(0.85) { "Resource" } else { "NotResource" }] =
            self.some(RESOURCE_PATTERNS).into();
        for _ in 0..self.one(&[0, 0, 1, 1, 2]) {
            let Key(key, operators, values, _) = KEYS.choose(&mut self.0).unwrap();
            let (operator, values) = match (self.0.random_bool(0.1), *key == SEVERAL) {
                (true, _) => ("Null".into(), vec![self.one(&["true", "false"]).into()]),
                (_, true) => (
                    format!("{}:{}", self.one(&["ForAllValues", "ForAnyValue"]), self.one(operators)),
                    self.some(values),
                ),
                _ => (format!("{}{}", self.one(operators), self.one(&["", "", "IfExists"])), self.some(values)),
            };
            statement["Condition"][operator][key] = values.into();
        }
        statement
    }

    pub fn request(&mut self) -> Request {
        let (action, resources) = self.one(ACTIONS);
        Request { action, resource: self.one(resources), keys: self.keys() }
    }

    pub fn keys(&mut self) -> BTreeMap<&'static str, Vec<String>> {
        let given = |Key(key, _, _, values): &Key| match *key {
            _ if *key != TEAM && self.0.random_bool(0.25) => (*key, Vec::new()),
            SEVERAL => (*key, self.some(values)),
            _ => (*key, vec![self.one(values).to_owned()]),
        };
        KEYS.iter().map(given).collect()
    }
}

impl Role {
    pub fn permissions(&self) -> Permissions<'static> {
        let identity = self.policies.iter().map(|statements| (Layer::Identity, statements));
        let all = identity.chain(self.boundary.iter().map(|statements| (Layer::Boundary, statements)));
        all.fold(Permissions::of_role(), |role, (layer, statements)| with(role, layer, document(statements)))
    }
}

impl Request {
    pub fn context(&self) -> Context {
        self.keys.iter().fold(Context::default(), |context, (key, values)| context.with(key, values.clone()))
    }

    /// As iam-simulate takes it.
    pub fn context_json(&self) -> Value {
        let given = self.keys.iter().filter(|(_, values)| !values.is_empty());
        given.map(|(&key, values)| (key, if key == SEVERAL { json!(values) } else { json!(values[0]) })).collect()
    }
}
