//! Functions, their versions and aliases, and which roles may still have invocations in flight.

use std::collections::BTreeMap;

use settle_core::ports::{AliasView, AwsError, AwsResult, FunctionView, LATEST, Update, VersionView};
use settle_spec::Seconds;

use super::{ACCOUNT, Aws, Millis, folded, refuse};

pub struct Function {
    pub timeout: Seconds,
    pub latest: Configuration,
    pub versions: BTreeMap<u32, Configuration>,
    /// The version and revision of each.
    pub aliases: BTreeMap<String, (u32, u32)>,
    /// Makes every invocation fail.
    pub is_broken: bool,
    /// Makes the next updates end as `Failed`, each with the last reason code that is left.
    pub failing_updates: Vec<&'static str>,
    /// Makes it a durable function, whose executions go on for this long.
    pub execution_timeout: Option<Seconds>,
    /// How a new version starts, as with SnapStart.
    pub new_versions: Startup,
    /// How provisioned concurrency starts on the version that an alias moves to. `None` if the aliases have none.
    pub allocations: Option<Startup>,
    /// What Lambda answers to the next invocations, the last one first.
    pub refused_invocations: Vec<AwsError>,
    /// The messages with which Lambda refuses the next updates as conflicts, the last one first.
    pub conflicts: Vec<&'static str>,
    /// When each version was published, and how it starts.
    started: BTreeMap<u32, (Millis, Startup)>,
    shifts: BTreeMap<String, Shift>,
    /// When each role that it has left may have served its last invocation to the end.
    drained_at: BTreeMap<String, Millis>,
    pending: Option<(Millis, Configuration)>,
    failure: Option<String>,
    revision: u32,
    issued: u32,
    is_published: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Configuration {
    pub role: String,
    /// Stands for the code and every other setting.
    pub release: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Startup {
    pub takes: Millis,
    /// The reason with which it then fails.
    pub failure: Option<&'static str>,
}

/// An alias that has moved, and whose traffic stays on the old version until the new one has its concurrency.
struct Shift {
    from: u32,
    ends_at: Millis,
    failure: Option<&'static str>,
}

impl Function {
    /// With one version, which the aliases point to.
    pub fn new(role: &str, timeout: Seconds, aliases: &[&str]) -> Self {
        let latest = Configuration { role: role.into(), release: 1 };
        Self {
            timeout,
            versions: BTreeMap::from([(1, latest.clone())]),
            latest,
            aliases: aliases.iter().map(|&name| (name.into(), (1, 1))).collect(),
            is_broken: false,
            failing_updates: Vec::new(),
            execution_timeout: None,
            new_versions: Startup::default(),
            allocations: None,
            refused_invocations: Vec::new(),
            conflicts: Vec::new(),
            started: BTreeMap::new(),
            shifts: BTreeMap::new(),
            drained_at: BTreeMap::new(),
            pending: None,
            failure: None,
            revision: 1,
            issued: 1,
            is_published: true,
        }
    }

    /// What `$LATEST` is, or will be once its update ends.
    pub fn target(&self) -> &Configuration {
        self.pending.as_ref().filter(|_| self.failing_updates.is_empty()).map_or(&self.latest, |(_, next)| next)
    }

    pub fn is_updating(&self, now: Millis) -> bool {
        self.pending.as_ref().is_some_and(|(done_at, _)| now < *done_at)
    }

    pub fn aliased(&self) -> impl Iterator<Item = (&String, &Configuration)> {
        self.aliases.iter().map(|(name, (version, _))| (name, &self.versions[version]))
    }

    /// The last moment at which an invocation can be running on the role.
    pub fn needs_until(&self, role: &str) -> Option<Millis> {
        if self.target().role == role || self.aliased().any(|(_, it)| it.role == role) {
            return Some(Millis::MAX);
        }
        let leaving = self.pending.as_ref().filter(|_| self.latest.role == role).map(|(at, _)| self.drained(*at));
        let shifts = self.shifts.values().filter(|shift| self.versions[&shift.from].role == role);
        let shifting = shifts.map(|shift| shift.failure.map_or(self.drained(shift.ends_at), |_| Millis::MAX)).max();
        leaving.max(shifting).max(self.drained_at.get(role).copied())
    }

    /// Its owner stops whatever still runs on the roles that it has left.
    pub fn stop_old_executions(&mut self) {
        self.drained_at.clear();
    }

    fn drained(&self, left_at: Millis) -> Millis {
        left_at + Millis::from(self.execution_timeout.unwrap_or(self.timeout)) * 1000
    }

    fn leave(&mut self, role: String, at: Millis) {
        self.drained_at.insert(role, self.drained(at));
    }

    fn state_of(&self, version: u32, now: Millis) -> Update {
        match self.started.get(&version) {
            Some((at, startup)) if now < at + startup.takes => Update::InProgress,
            Some((_, Startup { failure: Some(reason), .. })) => {
                Update::Failed { code: "FunctionError".into(), reason: (*reason).into() }
            }
            _ => Update::Successful,
        }
    }

    fn require_active(&self, version: u32, now: Millis) -> AwsResult<()> {
        let state = match self.state_of(version, now) {
            Update::Successful => return Ok(()),
            Update::InProgress => "Pending",
            Update::Failed { .. } => "Failed",
        };
        let message = format!(
            "The operation cannot be performed at this time. The function is currently in the following state: {state}"
        );
        refuse(409, "ResourceConflictException", message)
    }

    fn catch_up(&mut self, now: Millis) {
        let is_over = |_: &String, shift: &mut Shift| shift.ends_at <= now && shift.failure.is_none();
        for (_, shift) in self.shifts.extract_if(.., is_over).collect::<Vec<_>>() {
            self.leave(self.versions[&shift.from].role.clone(), shift.ends_at);
        }
        let Some((done_at, next)) = self.pending.take_if(|(done_at, _)| *done_at <= now) else { return };
        self.revision += 1;
        self.failure = self.failing_updates.pop().map(Into::into);
        if self.failure.is_none() {
            let left = std::mem::replace(&mut self.latest, next);
            self.leave(left.role, done_at);
            self.is_published = false;
        }
    }

    fn accept_change(&mut self, name: &str, revision: Option<&str>) -> AwsResult<()> {
        if let Some(message) = self.conflicts.pop() {
            return refuse(409, "ResourceConflictException", message);
        }
        if self.pending.is_some() {
            let message = format!(
                "The operation cannot be performed at this time. An update is in progress for resource: {}",
                arn(name)
            );
            return refuse(409, "ResourceConflictException", message);
        }
        expect_revision(self.revision, revision)
    }

    fn number(&self, name: &str, version: &str) -> AwsResult<u32> {
        let number = version.parse().ok().filter(|number| self.versions.contains_key(number));
        number.map_or_else(|| not_found(&format!("{name}:{version}")), Ok)
    }
}

impl Aws {
    pub fn function(&mut self, name: &str) -> AwsResult<&mut Function> {
        let Some(function) = self.functions.get_mut(name) else { return not_found(name) };
        function.catch_up(self.now);
        Ok(function)
    }

    pub fn get_function(&mut self, name: &str, version: &str) -> AwsResult<FunctionView> {
        let (now, hides_timeouts, form) = (self.now, self.hides_timeouts, self.fingerprint_form);
        let function = self.function(name)?;
        let (configuration, update) = match (&function.pending, &function.failure) {
            _ if version != LATEST => {
                let number = function.number(name, version)?;
                (&function.versions[&number], function.state_of(number, now))
            }
            (Some((_, next)), _) => (next, Update::InProgress),
            (None, Some(code)) => (&function.latest, Update::Failed { code: code.clone(), reason: code.clone() }),
            (None, None) => (&function.latest, Update::Successful),
        };
        Ok(FunctionView {
            role: configuration.role.clone(),
            revision: function.revision.to_string(),
            code_sha256: "c2hhMjU2".into(),
            fingerprint: format!("{form}{}", configuration.release),
            timeout: if hides_timeouts { 0 } else { function.execution_timeout.unwrap_or(function.timeout) },
            update,
        })
    }

    pub fn versions(&mut self, name: &str) -> AwsResult<Vec<VersionView>> {
        let latest = VersionView { version: LATEST.into(), role: self.get_function(name, LATEST)?.role };
        let published = self.function(name)?.versions.iter();
        let published =
            published.map(|(number, it)| VersionView { version: number.to_string(), role: it.role.clone() });
        Ok(std::iter::once(latest).chain(published).collect())
    }

    pub fn aliases(&mut self, name: &str) -> AwsResult<Vec<AliasView>> {
        let function = self.function(name)?;
        let view = |(name, (version, revision)): (&String, &(u32, u32))| AliasView {
            name: name.clone(),
            version: version.to_string(),
            weighted_versions: Vec::from_iter(function.shifts.get(name).map(|shift| shift.from.to_string())),
            revision: revision.to_string(),
        };
        Ok(function.aliases.iter().map(view).collect())
    }

    /// Why the alias's provisioned concurrency could not be allocated.
    pub fn allocation_failure(&mut self, name: &str, alias: &str) -> AwsResult<Option<String>> {
        let now = self.now;
        let shift = self.function(name)?.shifts.get(alias).filter(|shift| shift.ends_at <= now);
        Ok(shift.and_then(|shift| shift.failure).map(Into::into))
    }

    pub fn set_role(&mut self, name: &str, role: &str, revision: Option<&str>) -> AwsResult<()> {
        self.function(name)?.accept_change(name, revision)?;
        let moment = self.seen(self.delays.iam_to_lambda);
        let seen = self.roles.at(&folded(role), moment).filter(|seen| seen.arn == role);
        if !seen.is_some_and(|role| role.settings.trust.trusts_service("lambda")) {
            let message = "The role defined for the function cannot be assumed by Lambda.";
            return refuse(400, "InvalidParameterValueException", message);
        }
        self.update_function(name, |next| next.role = role.into())
    }

    pub fn update_function(&mut self, name: &str, change: impl FnOnce(&mut Configuration)) -> AwsResult<()> {
        let done_at = self.now + self.delays.function_update.draw(&mut self.rng);
        let function = self.function(name)?;
        function.accept_change(name, None)?;
        let mut next = function.latest.clone();
        change(&mut next);
        function.pending = Some((done_at, next));
        function.revision += 1;
        Ok(())
    }

    pub fn publish(&mut self, name: &str, revision: Option<&str>) -> AwsResult<String> {
        let now = self.now;
        let function = self.function(name)?;
        function.accept_change(name, revision)?;
        if !function.is_published || !function.versions.contains_key(&function.issued) {
            function.issued += 1;
            function.revision += 1;
            function.versions.insert(function.issued, function.latest.clone());
            function.started.insert(function.issued, (now, function.new_versions));
            function.is_published = true;
        }
        Ok(function.issued.to_string())
    }

    pub fn delete_version(&mut self, name: &str, version: &str) -> AwsResult<()> {
        let function = self.function(name)?;
        let number = function.number(name, version)?;
        let pointing = function.aliases.iter().filter(|(_, (target, _))| *target == number).map(|(alias, _)| alias);
        let weighted = function.shifts.iter().filter(|(_, shift)| shift.from == number).map(|(alias, _)| alias);
        if let Some(alias) = pointing.chain(weighted).next() {
            let message = format!("Unable to delete version because the following aliases reference it: [{alias}]");
            return refuse(409, "ResourceConflictException", message);
        }
        function.versions.remove(&number);
        Ok(())
    }

    pub fn move_alias(&mut self, name: &str, alias: &str, version: &str, revision: Option<&str>) -> AwsResult<()> {
        let now = self.now;
        let function = self.function(name)?;
        let number = function.number(name, version)?;
        let Some(&(left, current)) = function.aliases.get(alias) else { return not_found(&format!("{name}:{alias}")) };
        expect_revision(current, revision)?;
        function.require_active(number, now)?;
        function.aliases.insert(alias.into(), (number, current + 1));
        // In the middle of a shift, the concurrency is still on the version from before it.
        let serving = function.shifts.remove(alias).map_or(left, |shift| shift.from);
        match function.allocations.filter(|_| serving != number) {
            Some(Startup { takes, failure }) => {
                function.shifts.insert(alias.into(), Shift { from: serving, ends_at: now + takes, failure });
            }
            None => function.leave(function.versions[&left].role.clone(), now),
        }
        Ok(())
    }

    pub fn invoke(&mut self, name: &str, version: &str) -> AwsResult<Option<String>> {
        let now = self.now;
        let function = self.function(name)?;
        if version != LATEST {
            function.require_active(function.number(name, version)?, now)?;
        }
        if let Some(error) = function.refused_invocations.pop() {
            return Err(error);
        }
        Ok(function.is_broken.then(|| r#"{"errorType":"Error","errorMessage":"no table"}"#.into()))
    }
}

fn expect_revision(current: u32, given: Option<&str>) -> AwsResult<()> {
    if given.is_none_or(|given| given == current.to_string()) {
        return Ok(());
    }
    let message = "The Revision Id provided does not match the latest Revision Id. Call the GetFunction/GetAlias API \
                   to retrieve the latest Revision Id";
    refuse(412, "PreconditionFailedException", message)
}

fn not_found<T>(name: &str) -> AwsResult<T> {
    refuse(404, "ResourceNotFoundException", format!("Function not found: {}", arn(name)))
}

/// For messages alone.
fn arn(name: &str) -> String {
    format!("arn:aws:lambda:us-east-1:{ACCOUNT}:function:{name}")
}
