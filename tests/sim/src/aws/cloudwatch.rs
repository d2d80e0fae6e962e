//! Alarms, each with every change of its state.

use settle_core::{Time, ports::AlarmView};

use super::{Aws, EPOCH, Millis};

/// How long a change of state takes to reach the alarm's history.
const HISTORY_LAG: Millis = 1_500;

#[derive(Clone, Default)]
pub struct Alarm {
    /// When it changed, and whether it fired then.
    changes: Vec<(Millis, bool)>,
}

impl Alarm {
    pub fn is_firing(&self) -> bool {
        self.changes.last().is_some_and(|(_, fires)| *fires)
    }

    pub fn fired_between(&self, from: Millis, to: Millis) -> bool {
        self.changes.iter().any(|(at, fires)| *fires && (from..=to).contains(at))
    }
}

impl Aws {
    pub fn set_alarm(&mut self, name: &str, fires: bool) {
        let alarm = self.alarms.entry(name.into()).or_default();
        if alarm.is_firing() != fires {
            alarm.changes.push((self.now, fires));
        }
    }

    pub fn describe_alarms(&self, names: &[String]) -> Vec<AlarmView> {
        let view = |name: &String| {
            let alarm = self.alarms.get(name)?;
            let state_updated_at = Time(alarm.changes.last().map_or(0, |(at, _)| EPOCH.0 + at));
            Some(AlarmView {
                name: name.clone(),
                is_firing: alarm.is_firing(),
                reason: "Threshold Crossed".into(),
                state_updated_at,
            })
        };
        names.iter().filter_map(view).collect()
    }

    pub fn alarm_history_has_firing(&self, name: &str, since: Time) -> bool {
        let (from, to) = (since.0.saturating_sub(EPOCH.0), self.now.saturating_sub(HISTORY_LAG));
        self.alarms.get(name).is_some_and(|alarm| alarm.fired_between(from, to))
    }
}
