//! One test of a `Condition`: an operator, a key and its values.

use std::{cmp::Ordering, collections::BTreeSet, net::IpAddr};

use ipnet::IpNet;
use jiff::{Timestamp, civil, tz::TimeZone};

use crate::{
    context::{Context, Filled, Syntax},
    pattern::{Pattern, Token},
};

pub struct Test<'a> {
    pub operator: &'a str,
    pub key: &'a str,
    pub values: &'a [String],
    /// Only a document of version 2012-10-17 has them.
    pub has_variables: bool,
}

#[derive(Debug, PartialEq)]
pub enum Truth {
    Yes,
    No,
    /// It depends on these keys.
    Unknown(BTreeSet<String>),
}

impl Test<'_> {
    pub fn evaluate(&self, context: &Context) -> Truth {
        let (quantifier, operator) = self.operator.split_once(':').unwrap_or(("", self.operator));
        let (operator, if_exists) = operator.strip_suffix("IfExists").map_or((operator, false), |rest| (rest, true));
        let (comparison, is_negated) = (operator.replacen("Not", "", 1), operator.contains("Not"));
        let Some(given) = context.get(self.key) else { return self.unknown() };
        if operator == "Null" {
            let is_absent = given.is_empty().to_string();
            return self.values.iter().any(|value| value.eq_ignore_ascii_case(&is_absent)).into();
        }
        let each = given.iter().map(|given| {
            let matches =
                Truth::any(self.values.iter().map(|wanted| self.compare(&comparison, wanted, given, context)));
            if is_negated { matches.not() } else { matches }
        });
        match quantifier {
            "ForAllValues" => Truth::all(each),
            "ForAnyValue" => Truth::any(each),
            _ if given.is_empty() && if_exists => Truth::Yes,
            _ if is_negated => Truth::all(each),
            _ => Truth::any(each),
        }
    }

    fn compare(&self, comparison: &str, wanted: &str, given: &str, context: &Context) -> Truth {
        let fill = |has_wildcards| context.fill(wanted, Syntax { has_wildcards, has_variables: self.has_variables });
        match comparison {
            "StringEquals" => matched(fill(false), |pattern| pattern.matches(given)),
            "StringLike" => matched(fill(true), |pattern| pattern.matches(given)),
            "StringEqualsIgnoreCase" | "Bool" => {
                matched(fill(false), |pattern| in_lower_case(pattern).matches(&given.to_lowercase()))
            }
            "ArnEquals" | "ArnLike" => match fill(true) {
                Filled::Known(pattern) => pattern.with_all_arn_fields().field_by_field().matches(given).into(),
                other => matched(other, |pattern| pattern.matches(given)),
            },
            "BinaryEquals" => (wanted == given).into(),
            "IpAddress" => is_in_network(given, wanted).unwrap_or(false).into(),
            _ => match (comparison.strip_prefix("Numeric"), comparison.strip_prefix("Date")) {
                (Some(relation), _) => relates(relation, number(given), number(wanted)),
                (_, Some(relation)) => relates(relation, time(given), time(wanted)),
                // An operator that AWS has added since.
                _ => self.unknown(),
            },
        }
    }

    fn unknown(&self) -> Truth {
        Truth::Unknown(BTreeSet::from([self.key.to_owned()]))
    }
}

fn matched(filled: Filled, matches: impl Fn(&Pattern) -> bool) -> Truth {
    match filled {
        Filled::Known(pattern) => matches(&pattern).into(),
        Filled::Open(pattern, keys) if matches(&pattern) => Truth::Unknown(keys.into_iter().collect()),
        Filled::Open(..) | Filled::Nothing => Truth::No,
    }
}

fn in_lower_case(pattern: &Pattern) -> Pattern {
    let lower = |token: &Token| match token.character() {
        Some(character) => character.to_lowercase().map(Token::Exactly).collect(),
        None => vec![*token],
    };
    Pattern::new("", pattern.tokens.iter().flat_map(lower).collect())
}

fn is_in_network(address: &str, network: &str) -> Option<bool> {
    let network = network.parse().or_else(|_| network.parse::<IpAddr>().map(IpNet::from)).ok()?;
    Some(IpNet::contains(&network, &address.parse::<IpAddr>().ok()?))
}

fn relates<T: PartialOrd>(relation: &str, given: Option<T>, wanted: Option<T>) -> Truth {
    let holds = |order: Ordering| match order {
        Ordering::Less => relation.starts_with("LessThan"),
        Ordering::Equal => relation.ends_with("Equals"),
        Ordering::Greater => relation.starts_with("GreaterThan"),
    };
    given.zip(wanted).and_then(|(given, wanted)| given.partial_cmp(&wanted)).is_some_and(holds).into()
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok()
}

/// IAM takes seconds since 1970, and ISO 8601 with or without a time and an offset.
fn time(text: &str) -> Option<Timestamp> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
    let since_1970 = || Timestamp::from_second(text.parse().ok()?).ok();
    since_1970().or_else(|| text.parse().ok()).or_else(in_utc)
}

impl Truth {
    fn not(self) -> Self {
        match self {
            Self::Yes => Self::No,
            Self::No => Self::Yes,
            unknown => unknown,
        }
    }

    fn any(truths: impl Iterator<Item = Self>) -> Self {
        let mut unknown = BTreeSet::new();
        for truth in truths {
            match truth {
                Self::Yes => return Self::Yes,
                Self::No => {}
                Self::Unknown(keys) => unknown.extend(keys),
            }
        }
        if unknown.is_empty() { Self::No } else { Self::Unknown(unknown) }
    }

    fn all(truths: impl Iterator<Item = Self>) -> Self {
        Self::any(truths.map(Self::not)).not()
    }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}
