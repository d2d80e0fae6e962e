//! The speed of the access checks, and how often they find something in AWS's own managed policies.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use settle_access::{AccessChange, Layer, Offline, Permissions, Solver, default_boundary};
use settle_e2e::{python_with_moto, repository, settle_binary};
use settle_spec::{Account, Document, PolicyDocument, Spec, limits};

use crate::report::Report;

const REPEATS: usize = 5;
const BESIDE_READ_ONLY: [&str; 9] = [
    "SecurityAudit",
    "AmazonS3FullAccess",
    "AmazonEC2FullAccess",
    "AmazonDynamoDBFullAccess",
    "AmazonECS_FullAccess",
    "AWSLambda_FullAccess",
    "CloudWatchFullAccessV2",
    "AmazonRDSFullAccess",
    "AmazonSSMManagedInstanceCore",
];

/// By their names.
type Policies = BTreeMap<String, PolicyDocument>;

pub fn measure(report: &Report) -> Result<()> {
    let policies = managed_policies()?;
    let seconds = validate(&repository("examples/tenant-onboarding.yaml"))?;
    report.note("`validate`, an example", in_millis(seconds), None);

    let file = std::env::temp_dir().join(format!("settle-bench-{}.json", std::process::id()));
    let largest = largest_spec(&policies).to_string();
    fs::write(&file, &largest)?;
    let seconds = validate(&file);
    fs::remove_file(file)?;
    let (measure, seconds) = (format!("`validate`, 300 resources in {} KB", largest.len() / 1000), seconds?);
    report.note(measure, in_millis(seconds), None);

    let ten = role(BESIDE_READ_ONLY.iter().chain(&["ReadOnlyAccess"]).map(|name| &policies[*name]));
    let nine = role(BESIDE_READ_ONLY.iter().map(|name| &policies[*name]));
    for (measure, before) in [("a new role with", role([])), ("adding the first of", nine)] {
        let (seconds, change) = compare(&before, &ten);
        ensure!(change.not_compared.is_none() && change.gains.len() > 1000, "{measure}: {:?}", change.not_compared);
        let measure = format!("gains and losses, {measure} `ReadOnlyAccess` and nine more policies");
        report.note(measure, in_millis(seconds), None);
    }
    let (seconds, change) = compare(&role([]), &role([&costly_policy()]));
    ensure!(change.not_compared.is_some(), "the costly policy was compared");
    report.note("a policy built to be costly, until it is \"not compared\"", in_millis(seconds), None);

    noise(&policies, report)
}

fn managed_policies() -> Result<Policies> {
    let print = "from moto.iam.aws_managed_policies import aws_managed_policies_data as data; print(data)";
    let output = Command::new(python_with_moto()).args(["-c", print]).output()?;
    let all: BTreeMap<String, Value> = serde_json::from_slice(&output.stdout).context("moto's policies")?;
    Ok(all.into_iter().map(|(name, mut policy)| (name, PolicyDocument(policy["Document"].take()))).collect())
}

fn validate(file: &Path) -> Result<f64> {
    let (seconds, output) =
        median_time(|| Command::new(settle_binary()).arg("validate").arg(file).arg("--json").output());
    let result: Value = serde_json::from_slice(&output?.stdout)?;
    // With a hundred findings the checks would have stopped early.
    ensure!(result["warnings"].as_array().is_some_and(|all| all.is_empty()), "{file:?}: {result:.2000}");
    Ok(seconds)
}

/// Roles whose inline policies are AWS's largest that have no finding, up to the limits of a spec.
fn largest_spec(policies: &Policies) -> Value {
    let spec_of = |document: &PolicyDocument| json!({"name": "large", "roles": {"r": with_inline(document)}});
    let is_clean = |document: &&PolicyDocument| {
        settle_spec::parse_value(&spec_of(document), &Default::default())
            .is_ok_and(|it| Offline::new(&it).findings().is_empty())
    };
    let room = limits::MAX_SPEC_BYTES / limits::MAX_RESOURCES - 100;
    let mut documents: Vec<_> = policies.values().filter(|document| document.size() <= room).filter(is_clean).collect();
    documents.sort_by_key(|document| std::cmp::Reverse(document.size()));
    let roles = documents[..10].iter().cycle().take(limits::MAX_RESOURCES).enumerate();
    json!({"name": "large", "roles": Value::from_iter(roles.map(|(n, document)| (format!("r{n}"), with_inline(document))))})
}

fn with_inline(document: &PolicyDocument) -> Value {
    json!({"trust": "ec2.amazonaws.com", "inlinePolicies": {"own": document}})
}

fn role<'a>(policies: impl IntoIterator<Item = &'a PolicyDocument>) -> Permissions<'a> {
    let mut role = Permissions::of_role();
    role.add(
        Layer::DefaultBoundary,
        "the boundary",
        Some(Cow::Owned(default_boundary(&Account::placeholder(), "settle"))),
    );
    policies.into_iter().for_each(|document| role.add(Layer::Identity, "a policy", Some(Cow::Borrowed(document))));
    role
}

fn compare(before: &Permissions<'_>, after: &Permissions<'_>) -> (f64, AccessChange) {
    median_time(|| Solver::new("aws").compare(before, after))
}

/// A resource is outside each denial if it is inside one of its two items, which makes 2^40 cases.
fn costly_policy() -> PolicyDocument {
    let denial = |n| json!({"Effect": "Deny", "Action": "s3:*", "NotResource": [format!("*a{n}*"), format!("*b{n}*")]});
    let statements = (0..40).map(denial).chain([json!({"Effect": "Allow", "Action": "s3:*", "Resource": "*"})]);
    PolicyDocument(json!({"Version": "2012-10-17", "Statement": Value::from_iter(statements)}))
}

/// Each policy is put on a role of its own as though a spec had written it out, whatever its size.
fn noise(policies: &Policies, report: &Report) -> Result<()> {
    let empty = json!({"name": "noise", "roles": {"r": {"trust": "ec2.amazonaws.com"}}});
    let mut spec: Spec = settle_spec::parse_value(&empty, &Default::default()).ok().context("a spec of one role")?;
    let mut counts = BTreeMap::<String, usize>::new();
    for document in policies.values() {
        spec.roles
            .values_mut()
            .for_each(|it| drop(it.inline_policies.insert("own".into(), Document(document.0.clone()))));
        let mut kinds = BTreeSet::new();
        for finding in Offline::new(&spec).findings() {
            let is_hedged = finding.message.contains("probably");
            kinds.insert(format!("`{}`{}", finding.code.name(), if is_hedged { " (\"probably\")" } else { "" }));
        }
        if Solver::new("aws").compare(&role([]), &role([document])).not_compared.is_some() {
            kinds.insert("gains not compared".into());
        }
        kinds.into_iter().for_each(|kind| *counts.entry(kind).or_default() += 1);
    }
    for (kind, count) in counts {
        report.note(format!("of AWS's {} managed policies: {kind}", policies.len()), count, None);
    }
    Ok(())
}

fn median_time<T>(work: impl Fn() -> T) -> (f64, T) {
    let timed = |_| {
        let start = Instant::now();
        let result = work();
        (start.elapsed().as_secs_f64(), result)
    };
    let mut runs: Vec<_> = (0..REPEATS).map(timed).collect();
    runs.sort_by(|one, other| one.0.total_cmp(&other.0));
    runs.swap_remove(REPEATS / 2)
}

fn in_millis(seconds: f64) -> String {
    format!("{:.0} ms", seconds * 1000.0)
}
