//! Text, numbers, booleans and times, in each spelling that people and CloudFormation give them.

use std::{ops::RangeInclusive, time::Duration};

use super::{advice, field::Field};
use crate::{limits::Seconds, problem::quoted};

impl Field<'_> {
    /// Text in which space at either end can only be an accident.
    pub fn word(&self) -> Option<String> {
        self.text().map(|text| text.trim().to_owned())
    }

    pub fn boolean(&self) -> Option<bool> {
        let word = self.word()?;
        match word.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => self.refuse(format!("expected true or false, found {}", quoted(&word)), ""),
        }
    }

    pub fn number(&self, range: RangeInclusive<u32>) -> Option<u32> {
        if self.node.is_null() {
            return self.expected("a whole number", "");
        }
        let word = self.word()?;
        whole_number(&word).filter(|number| range.contains(number)).or_else(|| {
            let (least, most) = range.into_inner();
            self.refuse(format!("expected a whole number from {least} to {most}, found {}", quoted(&word)), "")
        })
    }

    pub fn duration(&self, range: RangeInclusive<Seconds>) -> Option<Seconds> {
        let word = self.word()?;
        let hint = "write seconds, or a time such as 90s, 10m or 1m30s";
        let seconds = whole_number(&word).map(|seconds| Duration::from_secs(seconds.into()));
        // No real time is this long, and short ones cannot overflow the parser.
        let with_units = || (word.len() <= 20).then(|| humantime::parse_duration(&word).ok())?;
        let Some(time) = seconds.or_else(with_units) else {
            let cause = if word.contains(':') { "could be minutes or hours" } else { "is not a length of time" };
            return self.refuse(format!("{} {cause}", quoted(&word)), hint);
        };
        if time.subsec_nanos() != 0 {
            return self.refuse(format!("{} is not a whole number of seconds", quoted(&word)), hint);
        }
        Seconds::try_from(time.as_secs()).ok().filter(|seconds| range.contains(seconds)).or_else(|| {
            let show = |seconds: &Seconds| humantime::format_duration(Duration::from_secs((*seconds).into()));
            let message =
                format!("{} is outside the range {} to {}", quoted(&word), show(range.start()), show(range.end()));
            self.refuse(message, if word.contains('M') { "M means months; minutes are m" } else { hint })
        })
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let word = self.word()?;
        choices.iter().find(|(name, _)| *name == word).map(|(_, value)| *value).or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            let hint = advice::did_you_mean(self, &word, names.iter().copied()).unwrap_or_default();
            self.refuse(format!("expected one of {}; found {}", names.join(", "), quoted(&word)), hint)
        })
    }
}

/// Tools that have only one kind of number write 5 as `5.0`.
fn whole_number(word: &str) -> Option<u32> {
    word.strip_suffix(".0").unwrap_or(word).parse().ok()
}
