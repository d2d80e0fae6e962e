//! `settle sandbox up`: check everything that can be checked, start the daemon and wait for it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use settle_proxy::{Faults, Scenario};

use crate::args::UpArgs;
use crate::directory::{CALL_LOG, DAEMON_LOG, Directory, POLL, SETTINGS, tail};
use crate::state::{ACCOUNT, REGION, STACK, Settings, State};
use crate::{emulator, functions, progress, python};

const SECOND_REGION: &str = "eu-west-1";

pub async fn up(args: UpArgs) -> Result<State> {
    let directory = Directory::at(args.place.dir)?;
    let port = args.port.filter(|port| *port != 0);
    let _lock = directory.lock_for_start()?;
    let is_running = directory.daemon().is_some();
    if !is_running {
        // A port that is taken is reported at once, before the slow steps below.
        emulator::choose_port(port)?;
    }
    let settings = Settings {
        scenario: scenario(&args.faults)?,
        programs: functions::find()?,
        python: python::installed()?,
        parameters: installation_parameters(&args.members).into_iter().chain(args.parameters).collect(),
        members: args.members.iter().map(|id| (id.clone(), member_parameters(id, &args.member_parameters))).collect(),
        call_log: args.call_log.map(std::path::absolute).transpose()?,
        port,
        seed: args.seed,
        via: args.via,
        log_all_calls: args.log_all_calls,
        owner: args.owner,
    };
    if is_running {
        ensure!(
            directory.read::<Settings>(SETTINGS).as_ref() == Some(&settings),
            "a sandbox with other settings or older binaries is running in {:?}. \
             Stop it with `settle sandbox down`, or choose another --dir",
            directory.path()
        );
        return directory.running();
    }
    start(&directory, &settings).await
}

async fn start(directory: &Directory, settings: &Settings) -> Result<State> {
    let _progress = progress::show("Starting the emulator and deploying settle to it");
    directory.clear();
    fs::create_dir_all(directory.scratch())?;
    directory.write(SETTINGS, settings)?;
    File::create(directory.file(CALL_LOG))?;
    let mut daemon = Command::new(std::env::current_exe()?)
        .args(["sandbox", "serve", "--dir"])
        .arg(directory.path())
        .env("RUST_LIB_BACKTRACE", "0")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(directory.file(DAEMON_LOG))?)
        .spawn()?;
    while daemon.try_wait()?.is_none() {
        if let Some(state) = directory.state() {
            return Ok(state);
        }
        tokio::time::sleep(POLL).await;
    }
    directory.clear();
    bail!("the sandbox did not start:\n{}", tail(&fs::read_to_string(directory.file(DAEMON_LOG))?))
}

fn scenario(faults: &str) -> Result<Scenario> {
    if let Some(preset) = Faults::preset(faults) {
        return Ok(preset.into());
    }
    let bytes = fs::read(faults)
        .with_context(|| format!("--faults {faults:?} is not calm, typical, hostile or a readable file"))?;
    // Windows PowerShell saves UTF-16, with a byte-order mark.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    text.parse().with_context(|| format!("the fault file {faults:?} is not valid"))
}

/// With members, every caller may use each of them, in a second region too.
fn installation_parameters(members: &[String]) -> BTreeMap<String, String> {
    let mut parameters = open_guardrails(ACCOUNT);
    if !members.is_empty() {
        parameters.extend([("Members".into(), members.join(",")), ("Regions".into(), SECOND_REGION.into())]);
        parameters.extend(["HttpCallers", "EventCallers", "StackCallers"].map(|name| (name.into(), "*=*".into())));
    }
    parameters
}

fn member_parameters(account: &str, given: &[(String, String)]) -> BTreeMap<String, String> {
    let installation = [("InstallationAccount", ACCOUNT), ("InstallationRegion", REGION), ("Installation", STACK)];
    let installation = installation.map(|(name, value)| (name.into(), value.into()));
    open_guardrails(account).into_iter().chain(installation).chain(given.iter().cloned()).collect()
}

/// Every existing thing may be named. The template itself keeps the installation's own resources off limits.
fn open_guardrails(account: &str) -> BTreeMap<String, String> {
    let iam = |kinds: &[&str]| {
        kinds.iter().map(|kind| format!("arn:aws:iam::{account}:{kind}/*")).collect::<Vec<_>>().join(",")
    };
    let policies = format!("arn:aws:iam::aws:policy/*,{}", iam(&["policy"]));
    let lists = [
        ("AllowedBoundaries", policies.clone()),
        ("AttachableTargets", iam(&["role", "user", "group"])),
        ("AttachablePolicies", policies),
        ("PassableRoles", iam(&["role"])),
        ("ManagedFunctions", format!("arn:aws:lambda:*:{account}:function:*")),
        ("ManagedInstances", format!("arn:aws:ec2:*:{account}:instance/*")),
        ("ManagedBuckets", "arn:aws:s3:::*".to_owned()),
        ("ManagedServices", format!("arn:aws:ecs:*:{account}:service/*")),
        ("ManagedGroups", format!("arn:aws:autoscaling:*:{account}:autoScalingGroup:*:autoScalingGroupName/*")),
        ("ManagedQueues", format!("arn:aws:sqs:*:{account}:*")),
        ("ManagedTopics", format!("arn:aws:sns:*:{account}:*")),
        ("ManagedKeys", format!("arn:aws:kms:*:{account}:key/*")),
        ("Adoptable", iam(&["role", "policy", "instance-profile"])),
        ("ImageParameters", format!("arn:aws:ssm:*:{account}:parameter/*")),
    ];
    lists.into_iter().map(|(name, patterns)| (name.to_owned(), patterns)).collect()
}
