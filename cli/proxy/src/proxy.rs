//! What all calls share.

use crate::config::Config;
use crate::scenario::Scenario;
use crate::{dice, ec2, iam, lag, lambda, locks, log, scopes, script, upstream};

pub struct Proxy {
    pub account: String,
    pub upstream: upstream::Upstream,
    pub dice: dice::Dice,
    pub scopes: scopes::Scopes,
    pub script: script::Script,
    pub log: log::Log,
    pub logs_subjects: bool,
    pub changes: lag::Changes,
    pub locks: locks::Locks,
    pub iam: iam::State,
    pub ec2: ec2::State,
    pub lambda: lambda::State,
}

impl Proxy {
    pub fn new(config: Config) -> anyhow::Result<Self> {
        let Scenario { faults, scopes, rules } = config.scenario;
        let script = script::Script::default();
        for rule in rules {
            script.add(rule);
        }
        Ok(Self {
            account: config.account,
            upstream: upstream::Upstream::new(config.upstream)?,
            dice: dice::Dice::new(config.seed),
            scopes: scopes::Scopes::new(faults, scopes),
            script,
            log: log::Log::new(config.call_log.as_deref())?,
            logs_subjects: config.logs_subjects,
            changes: lag::Changes::default(),
            locks: locks::Locks::default(),
            iam: iam::State::default(),
            ec2: ec2::State::default(),
            lambda: lambda::State::default(),
        })
    }
}
