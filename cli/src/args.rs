//! The commands, their flags and their help.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use settle_sandbox::{SandboxCommand, shell_word};
use settle_spec::Address;

const OVERVIEW: &str = "\
Examples:
  settle init                      write settle.yaml
  settle sandbox up                start a local AWS
  eval \"$(settle sandbox env)\"     point this shell at it
  settle apply settle.yaml         plan, ask, apply

Exit codes:
  0  succeeded
  1  failed or cancelled; nothing is left changed
  2  refused: bad usage, spec, request or plan
  3  stuck: the run lists what it left
  4  changes (plan --detailed-exitcode), drift, or not allowed (can)
  5  superseded by a newer request
  6  lost sight of the run, which goes on
  130  detached with Ctrl-C";

const PLAN_EXAMPLES: &str = "\
Examples:
  settle plan settle.yaml --var stage=prod
  settle plan shop.yaml --json | jq -r .digest
  settle plan shop.yaml --var-file prod.yaml --format markdown
  settle plan --destroy shop";

const OUTPUTS_EXAMPLES: &str = "\
Examples:
  settle outputs shop
  settle outputs shop roles.app.arn
  settle outputs shop instances.web.ids";

const DRIFT_EXAMPLES: &str = "\
Examples:
  settle drift shop
  settle drift shop --repair
  settle drift --all --json";

const CAN_EXAMPLES: &str = "\
It judges by the role's policies and boundary, as they will be once the spec is applied.

Examples:
  settle can shop.yaml app s3:GetObject arn:aws:s3:::shop-assets/logo.png
  settle can shop.yaml app kms:Decrypt --context aws:RequestedRegion=eu-west-1
  settle can shop.yaml app 'sqs:*' --offline";

const APPLY_EXAMPLES: &str = "\
The first Ctrl-C cancels the run, which rolls back. The second detaches.

Examples:
  settle apply shop.yaml
  settle apply settle.yaml --yes --var stage=prod
  settle apply shop.yaml --yes --expect DIGEST
  cat shop.json | settle apply - --yes --json";

const STATUS_EXAMPLES: &str = "\
Examples:
  settle status shop --follow
  settle status shop --run ID --timeline";

const COMPLETION_EXAMPLES: &str = "\
Examples:
  source <(settle completions bash)
  settle completions zsh > ~/.zfunc/_settle
  settle completions fish | source";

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
    /// Print a spec as the one document that the doors take, with its files and vars written in
    Render(SpecArgs),
    /// Make the account match a spec
    #[command(after_help = APPLY_EXAMPLES)]
    Apply {
        #[command(flatten)]
        spec: SpecArgs,
        #[command(flatten)]
        strictness: Strictness,
        #[command(flatten)]
        bake: BakeArgs,
        #[command(flatten)]
        approval: Approval,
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
}

impl Target {
    /// The flags that were given, each after a space, for a command that the user can paste.
    pub fn flags(&self) -> String {
        [("endpoint", &self.endpoint), ("stack", &self.stack), ("profile", &self.profile), ("region", &self.region)]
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
    #[arg(long, conflicts_with_all = ["retire", "vars", "var_files", "name", "strict", "skip_bake"])]
    pub destroy: bool,
    /// Plan `settle retire`; give the deployment's name in place of a file
    #[arg(long, conflicts_with_all = ["vars", "var_files", "name", "strict", "skip_bake"])]
    pub retire: bool,
    #[command(flatten)]
    pub strictness: Strictness,
    #[command(flatten)]
    pub bake: BakeArgs,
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

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub fn deployment_name(text: &str) -> Result<String, String> {
    if [".yaml", ".yml", ".json"].iter().any(|extension| text.ends_with(extension)) {
        return Err("this takes a deployment's name, not a file; `settle list` shows the names".into());
    }
    settle_spec::check_name(text).map(|()| text.to_owned()).map_err(|problem| problem.to_string())
}

fn run_id(text: &str) -> Result<String, &'static str> {
    let is_plausible = text.starts_with(|first: char| first.is_ascii_alphanumeric());
    if is_plausible { Ok(text.to_owned()) } else { Err("that is not a run's id; `settle runs NAME` shows them") }
}

fn idempotency_key(text: &str) -> Result<String, &'static str> {
    let fits_a_header = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    if fits_a_header { Ok(text.to_owned()) } else { Err("use printable ASCII without spaces") }
}
