//! The settings: how late each consumer learns of a change, and how often calls go wrong.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::duration_text;

/// What the proxy does to calls that no rule catches. The figures of the presets are assumptions: AWS publishes
/// no distribution of its delays.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Faults {
    /// Until EC2 knows a new instance profile.
    pub ec2_profile: Delay,
    /// Until EC2 knows that a role was added to a profile.
    pub ec2_role: Delay,
    /// Until Lambda or ECS can assume a new role, and Lambda one that newly trusts it.
    pub lambda_role: Delay,
    /// Until a new role or user may be named in a policy or a key's grant.
    pub principals: Delay,
    /// Until IAM's reads show a write.
    pub iam_reads: Delay,
    /// Until IAM's writes can find something new.
    pub iam_writes: Delay,
    /// Until a delete stops meeting `DeleteConflict` over something already removed.
    pub iam_deletes: Delay,
    /// Until EC2's reads show a new instance.
    pub ec2_reads: Delay,
    /// The chance that one replica takes three times the delay's maximum to learn of a change.
    pub tail_rate: f64,
    /// How long an IAM write occupies its entity. Overlapping writes are refused unless this is zero.
    #[serde(with = "duration_text")]
    pub write_time: Duration,
    /// How long a function's update stays in progress. The emulator's own half second is the least.
    #[serde(with = "duration_text")]
    pub lambda_update: Duration,
    /// How long a new instance is `pending`.
    #[serde(with = "duration_text")]
    pub boot: Duration,
    pub throttle_rate: f64,
    /// The chance that a write takes effect and its connection then closes without a reply.
    pub lost_reply_rate: f64,
    /// Items on a page of the IAM lists that describe one entity.
    pub page_size: usize,
    pub policies_per_role: usize,
    pub policies_per_user: usize,
    pub policies_per_group: usize,
    pub trust_policy_size: usize,
    /// Fail an invocation whose role is gone or has lost a policy.
    pub check_invocations: bool,
}

impl Faults {
    /// AWS's rules, with no delay, contention or chance.
    pub fn calm() -> Self {
        Self {
            ec2_profile: Delay::NONE,
            ec2_role: Delay::NONE,
            lambda_role: Delay::NONE,
            principals: Delay::NONE,
            iam_reads: Delay::NONE,
            iam_writes: Delay::NONE,
            iam_deletes: Delay::NONE,
            ec2_reads: Delay::NONE,
            tail_rate: 0.0,
            write_time: Duration::ZERO,
            lambda_update: Duration::ZERO,
            boot: Duration::ZERO,
            throttle_rate: 0.0,
            lost_reply_rate: 0.0,
            page_size: 5,
            policies_per_role: 10,
            policies_per_user: 10,
            policies_per_group: 10,
            trust_policy_size: 2048,
            check_invocations: true,
        }
    }

    /// An ordinary day: consumers lag by about eight seconds, and overlapping writes collide.
    pub fn typical() -> Self {
        Self {
            ec2_profile: Delay::between(5.0, 7.0),
            ec2_role: Delay::between(7.0, 9.0),
            lambda_role: Delay::between(6.0, 9.0),
            principals: Delay::between(6.0, 9.0),
            iam_reads: Delay::between(0.0, 3.0),
            iam_deletes: Delay::between(0.0, 2.0),
            write_time: Duration::from_millis(150),
            lambda_update: Duration::from_secs(1),
            ..Self::calm()
        }
    }

    /// A bad day, on which a correct client still finishes.
    pub fn hostile() -> Self {
        Self {
            ec2_profile: Delay::between(4.0, 12.0),
            ec2_role: Delay::between(6.0, 15.0),
            lambda_role: Delay::between(5.0, 15.0),
            principals: Delay::between(5.0, 15.0),
            iam_reads: Delay::between(0.0, 4.0),
            iam_writes: Delay::between(0.0, 1.0),
            iam_deletes: Delay::between(1.0, 4.0),
            ec2_reads: Delay::between(0.0, 2.0),
            tail_rate: 0.1,
            write_time: Duration::from_millis(300),
            lambda_update: Duration::from_secs(3),
            boot: Duration::from_secs(2),
            throttle_rate: 0.05,
            lost_reply_rate: 0.03,
            page_size: 2,
            ..Self::calm()
        }
    }

    /// Like `calm`, except that EC2, Lambda, ECS and principals all lag by `delay`.
    pub fn consumers_lag(delay: Delay) -> Self {
        Self { ec2_profile: delay, ec2_role: delay, lambda_role: delay, principals: delay, ..Self::calm() }
    }

    pub fn preset(name: &str) -> Option<Self> {
        match name {
            "calm" => Some(Self::calm()),
            "typical" => Some(Self::typical()),
            "hostile" => Some(Self::hostile()),
            _ => None,
        }
    }

    /// Reads settings laid over the preset that their `base` names, or else over `calm`.
    pub(crate) fn from_settings(mut settings: Map<String, Value>) -> anyhow::Result<Self> {
        let base = settings.remove("base").unwrap_or("calm".into());
        let preset = base.as_str().and_then(Self::preset);
        let mut faults = preset.ok_or_else(|| anyhow!("base: {base} is not calm, typical or hostile"))?;
        // The settings are read one at a time so that an error can name the bad one.
        for (name, value) in settings {
            let mut merged = serde_json::to_value(&faults)?;
            merged[&name] = value;
            faults = serde_json::from_value(merged).with_context(|| name.escape_debug().to_string())?;
        }
        for (name, rate) in [
            ("tailRate", faults.tail_rate),
            ("throttleRate", faults.throttle_rate),
            ("lostReplyRate", faults.lost_reply_rate),
        ] {
            ensure!((0.0..=1.0).contains(&rate), "{name}: {rate} is not between 0 and 1");
        }
        ensure!(faults.page_size > 0, "pageSize: must be at least 1");
        Ok(faults)
    }
}

impl Default for Faults {
    fn default() -> Self {
        Self::calm()
    }
}

/// When a change arrives: at the quickest replica after `min`, at the slowest after `max`. Written `8s` or `6s..9s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Delay {
    pub min: Duration,
    pub max: Duration,
}

impl Delay {
    pub const NONE: Self = Self { min: Duration::ZERO, max: Duration::ZERO };

    /// All replicas agree.
    pub fn seconds(seconds: f64) -> Self {
        Self::between(seconds, seconds)
    }

    pub fn between(min_seconds: f64, max_seconds: f64) -> Self {
        Self { min: Duration::from_secs_f64(min_seconds), max: Duration::from_secs_f64(max_seconds) }
    }
}

impl TryFrom<String> for Delay {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let (min, max) = text.split_once("..").unwrap_or((&text, &text));
        match (humantime::parse_duration(min.trim()), humantime::parse_duration(max.trim())) {
            (Ok(min), Ok(max)) if min <= max => Ok(Self { min, max }),
            _ => bail!("{text:?} is not a delay such as \"8s\" or \"6s..9s\""),
        }
    }
}

impl From<Delay> for String {
    fn from(Delay { min, max }: Delay) -> Self {
        format!("{}..{}", humantime::format_duration(min), humantime::format_duration(max))
    }
}
