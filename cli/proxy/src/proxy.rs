//! What the calls to all services share.

use crate::{
    config::Config, lag::Changes, locks::Locks, log::Log, random::Random, scopes::Scopes, script::Script,
    upstream::Upstream,
};

pub struct Proxy {
    pub account: String,
    pub upstream: Upstream,
    pub random: Random,
    pub scopes: Scopes,
    pub script: Script,
    pub log: Log,
    pub logs_subjects: bool,
    pub changes: Changes,
    pub locks: Locks,
}

impl Proxy {
    pub fn new(config: Config) -> anyhow::Result<Self> {
        let script = Script::default();
        for rule in config.scenario.rules {
            script.add(rule);
        }
        Ok(Self {
            account: config.account,
            upstream: Upstream::new(config.upstream)?,
            random: Random::new(config.seed),
            scopes: Scopes::new(config.scenario.faults, config.scenario.scopes),
            script,
            log: Log::new(config.call_log.as_deref())?,
            logs_subjects: config.logs_subjects,
            changes: Changes::default(),
            locks: Locks::default(),
        })
    }
}
