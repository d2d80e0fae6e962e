//! What one account's calls to all services share.

use std::sync::Arc;

use crate::{
    accounts::Sessions, config::Config, lag::Changes, locks::Locks, log::Log, random::Random, scopes::Scopes,
    script::Script, upstream::Upstream,
};

pub struct Proxy {
    pub account: String,
    pub upstream: Upstream,
    pub changes: Changes,
    pub locks: Locks,
    // The rest is one for all accounts.
    pub random: Arc<Random>,
    pub scopes: Arc<Scopes>,
    pub script: Arc<Script>,
    pub log: Arc<Log>,
    pub sessions: Arc<Sessions>,
    pub logs_subjects: bool,
}

impl Proxy {
    pub fn new(config: Config) -> anyhow::Result<Self> {
        let script = Script::default();
        for rule in config.scenario.rules {
            script.add(rule);
        }
        Ok(Self {
            upstream: Upstream::new(config.upstream)?.in_account(&config.account),
            changes: Changes::default(),
            locks: Locks::default(),
            random: Random::new(config.seed).into(),
            scopes: Scopes::new(config.scenario.faults, config.scenario.scopes).into(),
            script: script.into(),
            log: Log::new(config.call_log.as_deref())?.into(),
            sessions: Sessions::new(config.account.clone()).into(),
            logs_subjects: config.logs_subjects,
            account: config.account,
        })
    }

    pub fn for_account(&self, account: &str) -> Self {
        Self {
            account: account.into(),
            upstream: self.upstream.in_account(account),
            changes: Changes::default(),
            locks: Locks::default(),
            random: self.random.clone(),
            scopes: self.scopes.clone(),
            script: self.script.clone(),
            log: self.log.clone(),
            sessions: self.sessions.clone(),
            logs_subjects: self.logs_subjects,
        }
    }
}
