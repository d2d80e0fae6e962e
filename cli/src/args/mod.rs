//! The commands, their flags and their help.

mod help;
mod values;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use settle_sandbox::{SandboxCommand, shell_word};
use settle_spec::Address;

pub use self::values::deployment_name;
use self::{
    help::*,
    values::{account_id, assignment, idempotency_key, run_id},
};

/// Provision IAM roles, policies, profiles, instances and function roles: usable when done, or rolled back
#[derive(Debug, Parser)]
#[command(name = "settle", version, after_help = OVERVIEW, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON document on stdout; progress goes to stderr
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Write a starter spec
    Init {
        /// Where to write it, or - for stdout; never overwritten
        #[arg(default_value = "settle.yaml", value_hint = ValueHint::FilePath)]
        file: PathBuf,
    },
    /// Write a spec for roles that exist, from Terraform's state or from the account
    #[command(subcommand)]
    Import(ImportCommand),
    /// Check a spec, offline and without credentials
    Validate {
        #[command(flatten)]
        spec: SpecArgs,
        #[command(flatten)]
        strictness: Strictness,
    },
    /// Ask whether a role of a spec may do something; exit 4 unless it may
    #[command(after_help = CAN_EXAMPLES)]
    Can(CanArgs),
    /// Show what applying a spec would change
    #[command(after_help = PLAN_EXAMPLES)]
    Plan(PlanArgs),
    /// Print a spec as the one document that the API takes, with its files and vars written in
    Render(SpecArgs),
    /// Make the account match a spec
    #[command(after_help = APPLY_EXAMPLES, mut_arg("each", |each| each.conflicts_with_all(["expect", "no_wait", "idempotency_key"])))]
    Apply {
        #[command(flatten)]
        spec: SpecArgs,
        #[command(flatten)]
        strictness: Strictness,
        #[command(flatten)]
        bake: BakeArgs,
        #[command(flatten)]
        approval: Approval,
        #[command(flatten)]
        each: EachArgs,
    },
    /// Plan and apply a deployment's earlier spec
    Rollback {
        #[command(flatten)]
        deployment: Deployment,
        /// The run whose spec to apply [default: the last with another spec than today's]
        #[arg(long, value_name = "RUN", value_parser = run_id)]
        to: Option<String>,
        #[command(flatten)]
        bake: BakeArgs,
        #[command(flatten)]
        approval: Approval,
    },
    /// Delete what a deployment owns and put back what it changed
    Destroy {
        #[command(flatten)]
        deployment: Deployment,
        #[command(flatten)]
        approval: Approval,
    },
    /// Show a deployment's latest run
    #[command(after_help = STATUS_EXAMPLES)]
    Status(StatusArgs),
    /// Print a deployment's names, ARNs and ids, or one bare value
    #[command(after_help = OUTPUTS_EXAMPLES)]
    Outputs {
        #[command(flatten)]
        deployment: Deployment,
        /// Such as roles.app.arn
        path: Option<String>,
    },
    /// Print the spec that was applied, without its user data
    Show {
        #[command(flatten)]
        deployment: Deployment,
        /// The run whose spec to print [default: the last that committed one]
        #[arg(long, value_name = "ID", value_parser = run_id)]
        run: Option<String>,
    },
    /// Show how the specs of two runs differ
    Diff {
        #[command(flatten)]
        deployment: Deployment,
        /// The run to compare from
        #[arg(value_name = "RUN", value_parser = run_id)]
        from: String,
        /// The run to compare to [default: the last that committed a spec]
        #[arg(value_name = "LATER_RUN", value_parser = run_id)]
        to: Option<String>,
    },
    /// Show what the functions logged for a run
    Logs {
        #[command(flatten)]
        deployment: Deployment,
        /// Show this run instead of the latest
        #[arg(long, value_name = "ID", value_parser = run_id)]
        run: Option<String>,
    },
    /// List a deployment's runs, newest first
    Runs {
        #[command(flatten)]
        deployment: Deployment,
        /// How many to show
        #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// List the deployments
    List,
    /// Stop a run and roll it back; refused once it has committed
    Cancel {
        #[command(flatten)]
        deployment: Deployment,
        /// The run to cancel [default: the one under way]
        #[arg(long, value_name = "ID", value_parser = run_id)]
        run: Option<String>,
        /// Return without following the rollback
        #[arg(long)]
        no_wait: bool,
    },
    /// Delete now what `options.retire` has kept
    Retire {
        #[command(flatten)]
        deployment: Deployment,
        #[command(flatten)]
        approval: Approval,
    },
    /// Forget a deployment, or some of its resources, and delete nothing
    Release {
        #[command(flatten)]
        deployment: Deployment,
        /// Forget only this resource, such as functions.api; may be repeated
        #[arg(long = "resource", value_name = "ADDRESS")]
        resources: Vec<Address>,
        /// Release it even from the CloudFormation stack that owns it
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        submission: Submission,
    },
    /// Show how the account differs from the last applied spec; exit 4 if it does
    #[command(after_help = DRIFT_EXAMPLES)]
    Drift(DriftArgs),
    /// Show the installation's version, guardrails and limits
    Info,
    /// Print the spec's JSON Schema, for editors
    Schema,
    /// Print shell completions
    #[command(after_help = COMPLETION_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
    /// Run a local AWS with settle installed in it
    #[command(subcommand)]
    Sandbox(SandboxCommand),
}

#[derive(Debug, Subcommand)]
pub enum ImportCommand {
    /// From Terraform's state, offline. It also writes removed.tf, with which Terraform lets go
    Terraform {
        /// A state file or the output of `terraform show -json`, or - for stdin
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,
        /// Only this resource or module, and what it depends on; may be repeated
        #[arg(long, value_name = "ADDRESS")]
        select: Vec<String>,
        #[command(flatten)]
        args: ImportArgs,
    },
    /// From the account, with your own credentials
    Role {
        /// Names or ARNs. Their profiles come along, and the policies that nothing else uses
        #[arg(required = true, value_name = "ROLE")]
        roles: Vec<String>,
        #[command(flatten)]
        args: ImportArgs,
    },
}

#[derive(Debug, Args)]
pub struct ImportArgs {
    /// The deployment's name
    #[arg(long, value_parser = deployment_name)]
    pub name: String,
    /// The folder for settle.yaml and its policy files; no file is overwritten
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub out: PathBuf,
    /// Describe new roles beside the old ones, in place of adopting them
    #[arg(long)]
    copy: bool,
}

impl ImportArgs {
    pub fn mode(&self) -> settle_import::Mode {
        if self.copy { settle_import::Mode::Copy } else { settle_import::Mode::Adopt }
    }
}

// Which installation to talk to, and as whom.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Target {
    /// The API's address [default: $SETTLE_ENDPOINT, or the stack's]
    #[arg(long, global = true, value_name = "URL", value_hint = ValueHint::Url)]
    pub endpoint: Option<String>,
    /// The installation's CloudFormation stack [default: settle]
    #[arg(long, global = true, value_name = "NAME")]
    pub stack: Option<String>,
    /// The AWS profile to use
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// The installation's AWS region
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// Ask only about this account's deployments, as a caller must whom IAM confines to it
    #[arg(long, global = true, value_name = "ID", value_parser = account_id)]
    pub account: Option<String>,
}

impl Target {
    /// The flags that were given, each after a space, for a command that the user can paste.
    pub fn flags(&self) -> String {
        [
            ("endpoint", &self.endpoint),
            ("stack", &self.stack),
            ("profile", &self.profile),
            ("region", &self.region),
            ("account", &self.account),
        ]
        .into_iter()
        .filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(value.as_ref()?))))
        .collect()
    }
}

#[derive(Debug, Args)]
pub struct SpecArgs {
    /// A spec in YAML or JSON, or - for stdin
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    /// Set one of the spec's vars; may be repeated. Only a var that is part of `name` makes another deployment
    #[arg(long = "var", value_name = "KEY=VALUE", value_parser = assignment)]
    pub vars: Vec<(String, String)>,
    /// Take vars from a YAML or JSON file; may be repeated. A later file outranks an earlier one, and --var all files
    #[arg(long = "var-file", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub var_files: Vec<PathBuf>,
    /// The deployment's name, when the spec has none
    #[arg(long, value_parser = deployment_name)]
    pub name: Option<String>,
}

#[derive(Debug, Args)]
pub struct EachArgs {
    /// Make one deployment for each map of vars in this YAML, JSON or CSV file; the spec's name must be built from them
    #[arg(long, value_name = "TARGETS", value_hint = ValueHint::FilePath, conflicts_with = "name")]
    pub each: Option<PathBuf>,
    /// How many of those to work on at once
    #[arg(long, value_name = "N", requires = "each", default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=200))]
    pub parallel: u8,
}

#[derive(Clone, Copy, Debug, Args)]
pub struct Strictness {
    /// Exit 2 if the spec has findings, and change nothing
    #[arg(long)]
    pub strict: bool,
}

#[derive(Clone, Copy, Debug, Args)]
pub struct BakeArgs {
    /// Go without the spec's bake, as when its alarm is firing and this is the cure
    #[arg(long)]
    pub skip_bake: bool,
}

#[derive(Debug, Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub spec: SpecArgs,
    /// Plan `settle destroy`; give the deployment's name in place of a file
    #[arg(long, conflicts_with_all = ["retire", "vars", "var_files", "name", "strict", "skip_bake", "each"])]
    pub destroy: bool,
    /// Plan `settle retire`; give the deployment's name in place of a file
    #[arg(long, conflicts_with_all = ["vars", "var_files", "name", "strict", "skip_bake", "each"])]
    pub retire: bool,
    #[command(flatten)]
    pub strictness: Strictness,
    #[command(flatten)]
    pub bake: BakeArgs,
    #[command(flatten)]
    pub each: EachArgs,
    /// How to write the plan; markdown is for a pull request's comment
    #[arg(long, value_enum, default_value_t = PlanFormat::Text)]
    pub format: PlanFormat,
    /// Exit 4 when there are changes
    #[arg(long)]
    pub detailed_exitcode: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum PlanFormat {
    Text,
    Markdown,
}

#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("of_repair").args(["expect", "yes", "no_wait", "idempotency_key"]).multiple(true).requires("repair"))]
pub struct DriftArgs {
    /// The deployment's name
    #[arg(value_parser = deployment_name, required_unless_present = "all")]
    pub name: Option<String>,
    /// Check every deployment
    #[arg(long, conflicts_with_all = ["name", "repair"])]
    pub all: bool,
    /// Apply the last applied spec again, also for a stack's deployment
    #[arg(long)]
    pub repair: bool,
    #[command(flatten)]
    pub approval: Approval,
}

#[derive(Debug, Args)]
pub struct CanArgs {
    #[command(flatten)]
    pub spec: SpecArgs,
    /// A key under `roles`
    pub role: String,
    /// Such as s3:GetObject. A pattern asks about all that it matches
    pub action: String,
    /// An ARN, or a pattern for all that it matches [default: any one resource]
    pub resource: Option<String>,
    /// A condition key of the request; may be repeated. KEY alone says that it is absent
    #[arg(long, value_name = "KEY=VALUE")]
    pub context: Vec<String>,
    /// Take the default boundary, and read no policy from AWS; needs no credentials
    #[arg(long)]
    pub offline: bool,
}

#[derive(Debug, Args)]
pub struct Deployment {
    /// The deployment's name
    #[arg(value_parser = deployment_name)]
    pub name: String,
}

#[derive(Debug, Args)]
pub struct Approval {
    /// Go ahead only if the plan still has this digest
    #[arg(long, value_name = "DIGEST", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub expect: Option<String>,
    #[command(flatten)]
    pub submission: Submission,
}

#[derive(Debug, Args)]
pub struct Submission {
    /// Do not ask first
    #[arg(long, short)]
    pub yes: bool,
    /// Return once the request is accepted
    #[arg(long)]
    pub no_wait: bool,
    /// A repeat with the same key gets the first request's run [default: random]
    #[arg(long, value_name = "KEY", value_parser = idempotency_key)]
    pub idempotency_key: Option<String>,
}

#[derive(Debug, Args)]
pub struct StatusArgs {
    #[command(flatten)]
    pub deployment: Deployment,
    /// Show this run instead of the latest
    #[arg(long, value_name = "ID", value_parser = run_id)]
    pub run: Option<String>,
    /// Watch until the run ends; Ctrl-C leaves it running
    #[arg(long, short)]
    pub follow: bool,
    /// Draw where the run's time went
    #[arg(long)]
    pub timeline: bool,
}
