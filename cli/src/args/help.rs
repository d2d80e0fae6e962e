//! The examples that follow a command's help.

pub const OVERVIEW: &str = "\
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

pub const PLAN_EXAMPLES: &str = "\
Examples:
  settle plan settle.yaml --var stage=prod
  settle plan shop.yaml --json | jq -r .digest
  settle plan shop.yaml --var-file prod.yaml --format markdown
  settle plan shop.yaml --each accounts.csv
  settle plan --destroy shop";

pub const OUTPUTS_EXAMPLES: &str = "\
Examples:
  settle outputs shop
  settle outputs shop roles.app.arn
  settle outputs shop instances.web.ids";

pub const DRIFT_EXAMPLES: &str = "\
Examples:
  settle drift shop
  settle drift shop --repair
  settle drift --all --json";

pub const CAN_EXAMPLES: &str = "\
It judges by the role's policies and boundary, as they will be once the spec is applied.

Examples:
  settle can shop.yaml app s3:GetObject arn:aws:s3:::shop-assets/logo.png
  settle can shop.yaml app kms:Decrypt --context aws:RequestedRegion=eu-west-1
  settle can shop.yaml app 'sqs:*' --offline";

pub const APPLY_EXAMPLES: &str = "\
The first Ctrl-C cancels the run, which rolls back. The second detaches.

Examples:
  settle apply shop.yaml
  settle apply settle.yaml --yes --var stage=prod
  settle apply shop.yaml --yes --expect DIGEST
  settle apply shop.yaml --each accounts.csv --parallel 20
  cat shop.json | settle apply - --yes --json";

pub const STATUS_EXAMPLES: &str = "\
Examples:
  settle status shop --follow
  settle status shop --run ID --timeline";

pub const COMPLETION_EXAMPLES: &str = "\
Examples:
  source <(settle completions bash)
  settle completions zsh > ~/.zfunc/_settle
  settle completions fish | source";
