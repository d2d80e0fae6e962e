//! Reads for a plan. AWS's replicas disagree for a while, so a read that contradicts a recent write is repeated.

use settle_spec::Tags;

use super::scene::Scene;
use crate::{
    classify::{Class, found},
    env::Env,
    model::{AwsResult, CoreResult, Holding, Observed, REREADS, TOKEN_TAG, Target, Watch},
    store::{Availability, RemovalMark, SoleClaim},
};

/// Gathers the answer to one question.
pub struct Reader<'a> {
    pub env: &'a Env,
    pub scene: &'a Scene<'a>,
    pub answer: Observed,
}

impl<'a> Reader<'a> {
    /// What we wrote to the target so recently that a read may not show it yet.
    pub fn recent<T>(&self, target: &Target, pick: impl Fn(&'a Holding) -> Option<&'a T>) -> Vec<&'a T> {
        let recent = self.scene.holdings.iter().filter(|holding| holding.is_recent(self.scene.now));
        recent.filter(|holding| holding.target() == *target).filter_map(pick).collect()
    }

    /// Whether an entity that a read shows with `tags` was deleted a moment ago. If another deployment has only begun
    /// to remove it, the answer records that.
    pub async fn was_just_deleted(&mut self, target: &Target, tags: Option<&Tags>) -> CoreResult<bool> {
        let token = tags.and_then(|tags| tags.get(TOKEN_TAG));
        if target.is_aws_policy() || self.scene.holdings.iter().any(|holding| Some(&holding.token) == token) {
            return Ok(false);
        }
        let availability = RemovalMark::availability(self.env, self.scene.deployment, target, tags).await?;
        if let Availability::BeingRemoved(remover) = &availability {
            self.answer.removers.insert(target.clone(), remover.clone());
        }
        Ok(availability == Availability::Deleted)
    }

    /// Records a denial instead of failing, for somebody else's resource that may be closed to us for good.
    pub fn unless_denied<T>(&mut self, target: Target, read: AwsResult<Option<T>>) -> AwsResult<Option<T>> {
        match read {
            Err(error) if error.is(Class::Denied) => {
                self.answer.denials.insert(target, error);
                Ok(None)
            }
            other => other,
        }
    }

    pub async fn read_alarms(&mut self) -> CoreResult<()> {
        let names = self.scene.bake().map_or(&[][..], |bake| &bake.alarms);
        let alarms = self.env.alarms().describe(names).await?;
        self.answer.alarms.extend(alarms.into_iter().map(|alarm| (alarm.name.clone(), alarm)));
        Ok(())
    }

    /// Finds the deployment that has claimed the target, or else another one that owns it.
    pub async fn read_claimant(&mut self, target: &Target) -> CoreResult<()> {
        let mut claimant = SoleClaim::holder(self.env, target).await?;
        if claimant.is_none() {
            let mut watches = Watch::all_on(self.env, target).await?.into_iter();
            let owner = watches.find(|watch| watch.owns && watch.deployment != self.scene.deployment);
            claimant = owner.map(|owner| owner.deployment);
        }
        self.answer.claimants.extend(claimant.map(|claimant| (target.clone(), claimant)));
        Ok(())
    }
}

/// Makes a throttled read once more, so that a question of many calls does not start over for one of them.
pub async fn past_one_throttle<T, F: Future<Output = AwsResult<T>>>(read: impl Fn() -> F) -> AwsResult<T> {
    match read().await {
        Err(error) if error.is(Class::Throttled) => {}
        other => return other,
    }
    read().await
}

/// Returns the first answer that `agrees`, or else the last one. "Not found" is the answer `None`.
pub async fn reread<T, F: Future<Output = AwsResult<T>>>(
    read: impl Fn() -> F,
    agrees: impl Fn(Option<&T>) -> bool,
) -> AwsResult<Option<T>> {
    let mut answer = None;
    for _ in 0..REREADS {
        answer = found(past_one_throttle(&read).await)?;
        if agrees(answer.as_ref()) {
            break;
        }
    }
    Ok(answer)
}

/// Rereads until the answer `shows` each of our recent writes.
pub async fn reread_until_shown<T, Held, F: Future<Output = AwsResult<T>>>(
    read: impl Fn() -> F,
    recent: &[&Held],
    shows: impl Fn(&T, &Held) -> bool,
) -> AwsResult<Option<T>> {
    reread(read, |answer| recent.iter().all(|held| answer.is_some_and(|answer| shows(answer, held)))).await
}
