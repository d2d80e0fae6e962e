//! The time and the memory that `settle import terraform` takes on a large state.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use settle_e2e::{READ_POLICY, settle_binary, trust};

use crate::report::Report;

const STATE_BYTES: usize = 50_000_000;
const ROLES: usize = 150;
const REPEATS: usize = 5;
/// Prints a command's seconds and its peak resident bytes. Linux counts those in KiB.
const MEASURE: &str = "import resource, subprocess, sys, time; start = time.monotonic(); \
    subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); \
    print([time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024])";

pub fn measure(report: &Report) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (file, (state, resources)) = (folder.path().join("terraform.tfstate"), state());
    fs::write(&file, &state)?;
    let mut runs =
        (0..REPEATS).map(|run| import(&file, &folder.path().join(run.to_string()))).collect::<Result<Vec<_>>>()?;
    runs.sort_by(|one, other| one[0].total_cmp(&other[0]));
    let [seconds, bytes] = runs[REPEATS / 2];
    let measure = format!("import of {} MB of state, with {resources} resources", state.len() / 1_000_000);
    let ours = format!("{seconds:.2} s, {:.0} MB", bytes / 1e6);
    report.note(measure, ours, None);
    Ok(())
}

fn import(file: &Path, out: &Path) -> Result<[f64; 2]> {
    let mut command = Command::new(std::env::var_os("SETTLE_PYTHON").unwrap_or("python3".into()));
    command.args(["-c", MEASURE]).arg(settle_binary()).args([
        "--json",
        "import",
        "terraform",
        "--name",
        "shop",
        "--out",
    ]);
    let output = command.arg(out).arg(file).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    ensure!(fs::read_dir(out.join("policies"))?.count() == ROLES, "a policy is missing");
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// As many roles and policies as a deployment holds, among instances of sixty attributes. Also gives their number.
fn state() -> (String, usize) {
    let block = |kind: &str, number: usize, attributes: Value| json!({"mode": "managed", "type": kind, "name": format!("it{number}"), "instances": [{"attributes": attributes}]});
    let mut blocks = Vec::new();
    for number in 0..ROLES {
        let (name, arn) = (format!("app-{number}"), |kind| format!("arn:aws:iam::123456789012:{kind}/app-{number}"));
        let role = json!({"name": name, "arn": arn("role"), "assume_role_policy": trust("ec2.amazonaws.com")});
        blocks.push(block("aws_iam_role", number, role));
        blocks.push(block("aws_iam_policy", number, json!({"arn": arn("policy"), "policy": READ_POLICY})));
        blocks.push(block(
            "aws_iam_role_policy_attachment",
            number,
            json!({"role": name, "policy_arn": arn("policy")}),
        ));
    }
    let attributes: Value = (0..60).map(|field| (format!("attribute_{field}"), "a value of usual length")).collect();
    let indented = |blocks: &[Value]| format!("{:#}", json!({"version": 4, "lineage": "0", "resources": blocks}));
    let instance = |number| block("aws_instance", number, attributes.clone());
    let bytes_of_one = indented(&[instance(0), instance(0)]).len() - indented(&[instance(0)]).len();
    blocks.extend((0..STATE_BYTES / bytes_of_one).map(instance));
    (indented(&blocks), blocks.len())
}
