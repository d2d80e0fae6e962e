//! The condition keys of a request, and the policy variables that they fill in.

use std::collections::BTreeMap;

use crate::pattern::{Pattern, STAR, Token};

/// The default boundary denies everything on a resource with this tag, so every answer would depend on it.
pub const SYSTEM_TAG: &str = "aws:ResourceTag/settle:system";

/// A key is given, absent or unknown. The default knows none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context(BTreeMap<String, Vec<String>>);

/// Text of a policy with its variables filled in.
pub enum Filled {
    Known(Pattern),
    /// It has a variable that is absent, and so matches nothing.
    Nothing,
    /// These keys are unknown. The pattern has a star for each, and so matches all that the text might.
    Open(Pattern, Vec<String>),
}

/// How the characters of a policy's text count.
#[derive(Clone, Copy)]
pub struct Syntax {
    pub has_wildcards: bool,
    pub has_variables: bool,
}

impl Context {
    /// What holds for each request of a role's session, to a resource that is not part of an installation.
    pub fn of_role() -> Self {
        Self::default().with("aws:username", []).with(SYSTEM_TAG, [])
    }

    /// With no values, the key is absent.
    pub fn with(mut self, key: &str, values: impl IntoIterator<Item = String>) -> Self {
        self.0.insert(key.to_lowercase(), values.into_iter().collect());
        self
    }

    /// With the keys of `other`, which outrank its own.
    pub fn and(&self, other: &Self) -> Self {
        Self(self.0.iter().chain(&other.0).map(|(key, values)| (key.clone(), values.clone())).collect())
    }

    /// Reads `KEY=VALUE`, where a repeated key has several values, and `KEY` for one that is absent.
    pub fn of_assignments(assignments: &[String]) -> Result<Self, String> {
        let mut context = Self::default();
        for text in assignments {
            let (key, value) = text.split_once('=').map_or((text.as_str(), None), |(key, value)| (key, Some(value)));
            if !key.contains(':') {
                return Err(format!("{key:?} is not a condition key such as aws:RequestedRegion"));
            }
            context.0.entry(key.to_lowercase()).or_default().extend(value.map(str::to_owned));
        }
        Ok(context)
    }

    /// `None` if the key is unknown.
    pub(crate) fn get(&self, key: &str) -> Option<&[String]> {
        self.0.get(&key.to_lowercase()).map(Vec::as_slice)
    }

    pub(crate) fn fill(&self, text: &str, syntax: Syntax) -> Filled {
        let written = if syntax.has_wildcards { Token::of_glob } else { Token::Exactly };
        let (mut tokens, mut unknown, mut rest) = (Vec::new(), Vec::new(), text);
        while let Some((before, variable, after)) = split_at_variable(rest).filter(|_| syntax.has_variables) {
            tokens.extend(before.chars().map(written));
            let (key, default) = match variable.split_once(',') {
                Some((key, default)) => (key.trim(), Some(default.trim().trim_matches('\''))),
                None => (variable.trim(), None),
            };
            let value = match self.get(key) {
                _ if matches!(key, "*" | "?" | "$") => Some(key),
                Some([value]) => Some(value.as_str()),
                // A key with several values cannot be a variable.
                Some(_) if default.is_none() => return Filled::Nothing,
                Some(_) => default,
                None => None,
            };
            match value {
                Some(value) => tokens.extend(value.chars().map(Token::Exactly)),
                None => {
                    tokens.push(STAR);
                    unknown.push(key.to_owned());
                }
            }
            rest = after;
        }
        tokens.extend(rest.chars().map(written));
        let pattern = Pattern::new(text, tokens);
        if unknown.is_empty() { Filled::Known(pattern) } else { Filled::Open(pattern, unknown) }
    }
}

fn split_at_variable(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("${")?;
    let (variable, after) = rest.split_once('}')?;
    Some((before, variable, after))
}
