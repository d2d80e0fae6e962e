//! Moments as values: the core never reads a clock by itself.

use std::{
    fmt,
    time::{Duration, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use settle_spec::Seconds;

/// Milliseconds since the Unix epoch; RFC 3339 in JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Time(pub u64);

impl Time {
    pub fn plus(self, seconds: Seconds) -> Self {
        Self(self.0 + u64::from(seconds) * 1000)
    }

    /// Zero when `earlier` is later, which clock skew can cause.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// Rounded up, and zero when `later` has passed.
    pub(crate) fn seconds_until(self, later: Self) -> Seconds {
        later.since(self).as_secs_f64().ceil() as Seconds
    }

    pub(crate) fn in_whole_seconds(self) -> Self {
        Self(self.epoch_seconds() * 1000)
    }

    pub fn epoch_seconds(self) -> u64 {
        self.0 / 1000
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(self.0)).fmt(f)
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.to_string()
    }
}

impl TryFrom<String> for Time {
    type Error = humantime::TimestampError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let since_epoch = humantime::parse_rfc3339(&text)?.duration_since(UNIX_EPOCH).unwrap_or_default();
        Ok(Self(since_epoch.as_millis() as u64))
    }
}
