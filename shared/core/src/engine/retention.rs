//! Sets when each thing that `retire: DURATION` keeps is to go.

use settle_spec::Seconds;

use crate::model::{Inventory, Retention, Run, Standing, Time};

const SHORTEST_DELAY: Seconds = 3600;
const LONGEST_DELAY: Seconds = 86_400;

/// `inventory` is the one that the run ends with. The times follow its spec, so a new duration moves them.
pub fn set_times(run: &Run, inventory: &mut Inventory, now: Time) {
    let duration = inventory.spec.as_ref().and_then(|spec| spec.options.retire_after);
    let tried_at = run.progress.started_at.filter(|_| run.retires_only_due);
    for holding in &mut inventory.holdings {
        let (known, is_kept) = (holding.retention, holding.standing == Standing::Kept && holding.generation.is_none());
        holding.retention = duration.filter(|_| is_kept).map(|duration| {
            let known = known.unwrap_or(Retention {
                since: now,
                until: now.plus(duration),
                is_put_off: false,
                last_used: None,
            });
            if tried_at.is_some_and(|at| known.until <= at) {
                // It was due, and is still there.
                let until = now.plus(duration.clamp(SHORTEST_DELAY, LONGEST_DELAY));
                return Retention { until, is_put_off: true, ..known };
            }
            let by_spec = known.since.plus(duration);
            Retention { until: if known.is_put_off { known.until.max(by_spec) } else { by_spec }, ..known }
        });
    }
}
