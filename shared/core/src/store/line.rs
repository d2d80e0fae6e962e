//! Runs waiting for their turn. Each account has a line of its own, so none holds up another.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use settle_spec::Seconds;

use super::{
    keys::{LINE, MEMBERS_LINE, key},
    record::{Batch, Record, Stored, all_readable, get_or_default, readable},
};
use crate::{
    classify::Class,
    env::Env,
    model::{AwsResult, CoreResult, Execution, FOURTH_FORMAT, Format, Run, Time},
    ports::{Key, Query},
};

/// Counting reads the members' whole line, so one count serves everybody for this long.
const COUNT_LIFETIME: Seconds = 2;

/// The place in line of a run that holds its deployment's lock. An account's oldest few execute. The rest wait here,
/// and their deadlines have not started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub deployment: String,
    pub run: String,
    pub started: bool,
}

impl Record for Ticket {}

/// How many members have a run in line.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BusyMembers {
    count: usize,
    counted_at: Time,
}

impl Record for BusyMembers {
    fn format(&self) -> Format {
        FOURTH_FORMAT
    }
}

impl Ticket {
    pub fn issue(batch: &mut Batch<'_>, run: &Run) {
        batch.overwrite(
            Self::key(run),
            Self { deployment: run.deployment.clone(), run: run.id.clone(), started: false },
        );
    }

    pub fn sort_key(run: &str, now: Time) -> String {
        format!("{now}#{run}")
    }

    pub fn key(run: &Run) -> Key {
        let (partition, prefix) = line_of(run.scope.member.as_deref());
        key(partition, prefix + run.progress.ticket.as_deref().unwrap_or_default())
    }

    /// Starts the account's runs whose turn has come, or `only` one of them. A run's turn comes when it is among the
    /// oldest, so there is no counter to contend for.
    pub async fn start_due(env: &Env, member: Option<&str>, only: Option<&str>) -> CoreResult<()> {
        let ((partition, prefix), limit) = (line_of(member), env.installation.max_concurrent_runs);
        let query = Query { partition, prefix: &prefix, after: None, descending: false, limit };
        let mut tickets = readable::<Self>(env, &query).await?;
        if member.is_some() && tickets.len() > 1 {
            tickets.truncate(share(env, busy_members(env).await?));
        }
        for ticket in tickets.into_iter().filter(|ticket| only.is_none_or(|run| run == ticket.run)) {
            Self::start(env, ticket).await?;
        }
        Ok(())
    }

    /// The reaper tries again within a minute, and its alarm goes off if it fails too.
    pub async fn start_due_or_leave_to_reaper(env: &Env, member: Option<&str>, only: Option<&str>) {
        if let Err(error) = Self::start_due(env, member, only).await {
            tracing::warn!(%error, "a run is recorded but not started; the reaper will start it");
        }
    }

    /// The tickets of all members that have started, or whose turn has come.
    pub async fn of_members(env: &Env) -> CoreResult<Vec<Stored<Self>>> {
        let tickets = all_readable::<Self>(env, MEMBERS_LINE, "").await?;
        let lines: Vec<_> = tickets.chunk_by(|one, other| member_of(one) == member_of(other)).collect();
        let share = share(env, lines.len());
        let places = lines.iter().flat_map(|line| line.iter().enumerate());
        Ok(places
            .filter(|(place, ticket)| ticket.started || *place < share)
            .map(|(_, ticket)| ticket.clone())
            .collect())
    }

    pub async fn start(env: &Env, mut ticket: Stored<Self>) -> CoreResult<()> {
        if !ticket.started {
            let Self { deployment, run, .. } = ticket.value.clone();
            start_execution(env, &Execution { deployment, run, epoch: 0 }).await?;
            ticket.started = true;
            ticket.save(env).await?;
        }
        Ok(())
    }
}

/// The partition of an account's tickets, and how their sort keys start.
fn line_of(member: Option<&str>) -> (&'static str, String) {
    member.map_or((LINE, String::new()), |member| (MEMBERS_LINE, format!("{member}#")))
}

fn member_of(ticket: &Stored<Ticket>) -> Option<&str> {
    ticket.key.sort.split('#').next()
}

/// How many runs each busy member may have under way. It is never none, so the end of a run can always start the next.
fn share(env: &Env, busy_members: usize) -> usize {
    (env.reach.max_member_runs / busy_members.max(1)).min(env.installation.max_concurrent_runs).max(1)
}

async fn busy_members(env: &Env) -> CoreResult<usize> {
    let mut busy = get_or_default::<BusyMembers>(env, key("installation", "busy-members")).await?;
    if env.now() >= busy.counted_at.plus(COUNT_LIFETIME) {
        busy.counted_at = env.now();
        // Whoever writes the new time counts. The others go on with the last count.
        if busy.save(env).await? {
            let tickets = all_readable::<Ticket>(env, MEMBERS_LINE, "").await?;
            busy.count = tickets.iter().map(member_of).collect::<BTreeSet<_>>().len();
            busy.save(env).await?;
        }
    }
    Ok(busy.count)
}

/// Safe to repeat, because Step Functions accepts an execution's name only once.
pub async fn start_execution(env: &Env, execution: &Execution) -> AwsResult<()> {
    match env.workflow().start(execution).await {
        Err(error) if error.is(Class::AlreadyExists) => Ok(()),
        other => other,
    }
}
