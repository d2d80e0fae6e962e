//! Notices changes that others make: on a schedule, and when CloudTrail reports one.

mod check;
mod history;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use settle_spec::{Principal, PrincipalKind};

use self::{check::check, history::History};
use crate::{
    env::Env,
    model::{
        AwsResult, CoreResult, DRIFT_MERGE, Deployment, DriftCheck, Error, INVOCATION_BUDGET, InstanceFilter,
        Rejection, Scope, ServiceName, Target, Time, Watch,
    },
    scopes,
    store::{self, Batch, DEPLOYMENTS, Record, Stored},
    toolkit::side_by_side,
};

const DUE: &str = "drift";
/// Auto Scaling puts it on each of a group's instances.
const GROUP_TAG: &str = "aws:autoscaling:groupName";

/// Something that an event names. IAM's are given by name or ARN.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Role(String),
    User(String),
    Group(String),
    Policy(String),
    Profile(String),
    Instance(String),
    Function(String),
    Bucket(String),
    Queue(String),
    Topic(String),
    /// By its id.
    Key(String),
    Service {
        cluster: String,
        name: String,
    },
    AutoScalingGroup(String),
    /// By its id.
    LaunchTemplate(String),
    /// An instance whose profile has changed. It stands for the Auto Scaling group that it is in, if any.
    GroupMember(String),
}

/// When to check a deployment next. It has only one of these, so a burst of changes leads to one check.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Due {
    at: Time,
    /// When it was last asked for. A check whose reads began earlier does not answer that.
    asked_at: Time,
    /// The deployment's account, if that is a member.
    #[serde(skip_serializing_if = "Option::is_none")]
    member: Option<String>,
}

impl Record for Due {}

/// How the deployment's last automatic check ended.
pub async fn last_check(env: &Env, name: &str) -> Result<Option<DriftCheck>, Rejection> {
    Ok(History::load(env, name).await?.value.last_check)
}

/// Checks at once after the first change. A second check follows, to see the rest of a burst and what was still stale.
pub async fn on_change(env: &Env, subjects: &[Subject]) -> AwsResult<()> {
    on_change_in(env, None, None, subjects).await
}

/// The same for a change in any account and region. `None` is the installation's own.
pub async fn on_change_in(
    env: &Env,
    account: Option<&str>,
    region: Option<&str>,
    subjects: &[Subject],
) -> AwsResult<()> {
    let scope = Scope::new(account, region, &env.installation.account);
    check_changed(env, &scope, subjects).await.map_err(Error::into_released)
}

async fn check_changed(env: &Env, scope: &Scope, subjects: &[Subject]) -> CoreResult<()> {
    if env.installation.paused {
        return Ok(());
    }
    let mut names = BTreeSet::new();
    for subject in subjects {
        let Some(target) = subject.target(env, scope).await? else { continue };
        names.extend(Watch::all_on(&env.keyed_to(scope), &target).await?.into_iter().map(|watch| watch.deployment));
    }
    let (now, mut to_check) = (env.now(), Vec::new());
    for name in names {
        if store::unless_unreadable(env, note_change(env, &name, scope, now).await)? == Some(true) {
            to_check.push(name);
        }
    }
    for name in to_check {
        if env.now() < now.plus(INVOCATION_BUDGET) {
            check(env, &name).await;
        }
    }
    Ok(())
}

/// Makes the deployment due, and returns whether to check it at once as well.
async fn note_change(env: &Env, name: &str, scope: &Scope, now: Time) -> CoreResult<bool> {
    let mut batch = Batch::new(env);
    let earlier = store::get::<Due>(env, &store::key(DUE, name)).await?.filter(|due| due.at > now);
    let at = earlier.map_or(now.plus(DRIFT_MERGE), |due| due.at);
    batch.overwrite(store::key(DUE, name), Due { at, asked_at: now, member: scope.member.clone() });
    batch.commit().await?;

    let mut history = History::load(env, name).await?;
    if now < history.prompted_at.plus(DRIFT_MERGE) {
        return Ok(false);
    }
    history.prompted_at = now;
    Ok(history.save(env).await?)
}

/// Makes every deployment due.
pub async fn on_schedule(env: &Env) -> AwsResult<()> {
    if env.installation.paused {
        return Ok(());
    }
    let mut batch = Batch::new(env);
    for deployment in store::all_readable::<Deployment>(env, DEPLOYMENTS, "").await.map_err(Error::into_released)? {
        if deployment.inventory.is_some() {
            let due = Due { at: env.now(), asked_at: env.now(), member: deployment.value.scope.member };
            batch.overwrite(store::key(DUE, &deployment.key.sort), due);
        }
    }
    batch.commit_in_parts().await?;
    check_due(env).await
}

/// Checks as many as one invocation has time for, the longest overdue first. Accounts go side by side.
pub async fn check_due(env: &Env) -> AwsResult<()> {
    if env.installation.paused {
        return Ok(());
    }
    let now = env.now();
    let mut due = store::all_readable::<Due>(env, DUE, "").await.map_err(Error::into_released)?;
    due.retain(|due| due.at <= now);
    due.sort_by_key(|due| due.at);
    let mut by_account: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for due in due {
        by_account.entry(due.member.clone()).or_default().push(due);
    }
    let mut accounts = Vec::from_iter(by_account.into_values());
    accounts.sort_by_key(|due| due[0].at);
    let stop_at = now.plus(INVOCATION_BUDGET);
    let checks = accounts.into_iter().map(|due| check_in_turn(env, due, stop_at)).collect();
    side_by_side(env, checks, stop_at).await.map_err(Error::into_released)
}

/// The checks of one account, which share its rate limits.
async fn check_in_turn(env: &Env, due: Vec<Stored<Due>>, stop_at: Time) -> CoreResult<()> {
    for mut due in due {
        if env.now() >= stop_at {
            break;
        }
        // It is rescheduled first, so that a check which crashes, or meets a busy deployment, is made again later.
        due.at = env.now().plus(DRIFT_MERGE);
        if due.save(env).await? && check(env, &due.key.sort).await.is_some_and(|read_from| read_from >= due.asked_at) {
            store::remove(env, &due).await?;
        }
    }
    Ok(())
}

impl Subject {
    async fn target(&self, env: &Env, scope: &Scope) -> AwsResult<Option<Target>> {
        let principal = |kind, name: &String| Target::principal(&Principal { kind, name: name.clone() });
        Ok(Some(match self {
            Self::Role(name) => Target::role(name),
            Self::User(name) => principal(PrincipalKind::User, name),
            Self::Group(name) => principal(PrincipalKind::Group, name),
            Self::Policy(name) => Target::policy(name),
            Self::Profile(name) => Target::profile(name),
            Self::Instance(id) => Target::instance(id),
            Self::Function(name) => Target::function(name),
            Self::Bucket(name) => Target::bucket(name),
            Self::Queue(name) => Target::queue(name),
            Self::Topic(name) => Target::topic(name),
            Self::Key(id) => Target::key(id),
            Self::Service { cluster, name } => {
                Target::service(&ServiceName { cluster: cluster.clone(), name: name.clone() })
            }
            Self::AutoScalingGroup(name) => Target::auto_scaling_group(name),
            Self::LaunchTemplate(id) => Target::launch_template(id),
            Self::GroupMember(id) => return group_of(env, scope, id).await,
        }))
    }
}

/// A group's members come and go, so the index has the group alone.
async fn group_of(env: &Env, scope: &Scope, instance: &String) -> AwsResult<Option<Target>> {
    if scopes::require_region(env, scope).is_err() {
        return Ok(None);
    }
    let env = scopes::with_member_stack(scopes::enter(env, scope, "drift").await?).await?;
    if env.guardrails().managed_groups.is_empty() {
        return Ok(None);
    }
    let views = env.ec2_reader().instances(InstanceFilter::Ids(std::slice::from_ref(instance))).await?;
    Ok(views.iter().find_map(|view| view.tags.get(GROUP_TAG)).map(|name| Target::auto_scaling_group(name)))
}
