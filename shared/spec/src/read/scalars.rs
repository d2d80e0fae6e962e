//! Words, numbers, booleans and times, in each spelling that people and CloudFormation give them.

use std::{ops::RangeInclusive, time::Duration};

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{advice, field::Field};
use crate::{canonical::one_or_many, limits::Seconds, problem::quoted};

impl Field<'_> {
    /// Text without the space at either end, for values in which that space can only be an accident.
    pub fn word(&self) -> Option<String> {
        self.text().map(|text| text.trim().to_owned())
    }

    /// A word that passes `is_valid`. Any other is reported as not being `what`, such as "an action".
    pub fn valid_word(&self, what: &str, hint: &str, is_valid: impl FnOnce(&str) -> bool) -> Option<String> {
        let word = self.word()?;
        if is_valid(&word) { Some(word) } else { self.refuse(format!("{} is not {what}", quoted(&word)), hint) }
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
        if let Some(number) = whole_number(&word).filter(|number| range.contains(number)) {
            return Some(number);
        }
        let (least, most) = range.into_inner();
        self.refuse(format!("expected a whole number from {least} to {most}, found {}", quoted(&word)), "")
    }

    pub fn duration(&self, range: RangeInclusive<Seconds>) -> Option<Seconds> {
        let word = self.word()?;
        let hint = "write seconds, or a time such as 90s, 10m or 1m30s";
        let Some(time) = length_of_time(&word) else {
            let cause = if word.contains(':') { "could be minutes or hours" } else { "is not a length of time" };
            return self.refuse(format!("{} {cause}", quoted(&word)), hint);
        };
        if time.subsec_nanos() != 0 {
            return self.refuse(format!("{} is not a whole number of seconds", quoted(&word)), hint);
        }
        if let Some(seconds) = Seconds::try_from(time.as_secs()).ok().filter(|seconds| range.contains(seconds)) {
            return Some(seconds);
        }
        let show = |seconds: &Seconds| humantime::format_duration(Duration::from_secs((*seconds).into()));
        let message =
            format!("{} is outside the range {} to {}", quoted(&word), show(range.start()), show(range.end()));
        self.refuse(message, if word.contains('M') { "M means months; minutes are m" } else { hint })
    }

    pub fn one_of(&self, choices: &[&'static str]) -> Option<&'static str> {
        let word = self.word()?;
        if let Some(choice) = choices.iter().find(|choice| **choice == word) {
            return Some(choice);
        }
        let hint = advice::did_you_mean(self, &word, choices.iter().copied()).unwrap_or_default();
        self.refuse(format!("expected one of {}; found {}", choices.join(", "), quoted(&word)), hint)
    }

    /// A variant of `T`. Give the variants no doc comments, or the schema will not list them under `enum`.
    pub fn choice<T: JsonSchema + DeserializeOwned>(&self) -> Option<T> {
        let words = one_or_many(&self.reader.schema_of::<T>()["enum"]);
        let word = self.one_of(&words.iter().filter_map(Value::as_str).collect::<Vec<_>>())?;
        serde_json::from_value(word.into()).ok()
    }
}

/// Tools that have only one kind of number write 5 as `5.0`.
fn whole_number(word: &str) -> Option<u32> {
    word.strip_suffix(".0").unwrap_or(word).parse().ok()
}

fn length_of_time(word: &str) -> Option<Duration> {
    match whole_number(word) {
        Some(seconds) => Some(Duration::from_secs(seconds.into())),
        // A long word could overflow the parser, and no real time is that long.
        None if word.len() > 20 => None,
        None => humantime::parse_duration(word).ok(),
    }
}
