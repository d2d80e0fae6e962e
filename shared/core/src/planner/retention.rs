//! `retire: DURATION`: whether the time is up for something that was kept.

use settle_spec::Seconds;

use crate::{
    model::{Holding, Target, Time},
    toolkit::Draft,
};

/// IAM may take four hours to show a use. An older use than this is not recent, unless the spec's own time is longer.
const RECENT_USE: Seconds = 5 * 3600;

pub fn is_due(draft: &mut Draft<'_>, holding: &Holding) -> bool {
    if holding.retention.is_some_and(|retention| draft.scene.now < retention.until) {
        return false;
    }
    if let Some(at) = recent_use(draft, holding) {
        let message = format!(
            "{} was last used at {at}, so its retirement is put off. `settle retire {}` deletes it now",
            holding.describe(),
            draft.scene.deployment
        );
        draft.warn(&holding.address, message);
        return false;
    }
    // Whatever uses a role may be getting it through its profile.
    let roles: Vec<_> = holding.roles_put_in().into_iter().map(|arn| Target::role(arn)).collect();
    !draft.scene.holdings.iter().any(|role| roles.contains(&role.target()) && recent_use(draft, role).is_some())
}

/// When a kept role was last used, if that was recent and after what settle moved off it had stopped.
pub fn recent_use(draft: &Draft<'_>, holding: &Holding) -> Option<Time> {
    let retention = holding.retention?;
    let at = *draft.seen.roles_last_used.get(&holding.target())?;
    let window = draft.scene.options.retire_after.unwrap_or_default().max(RECENT_USE);
    (at > retention.since.plus(holding.drain()) && draft.scene.now < at.plus(window)).then_some(at)
}
