//! The fault file.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{faults::Faults, rules::Rule};

/// All that a proxy starts with. It parses from the text of a fault file.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Scenario {
    pub faults: Faults,
    /// Other settings for the calls that mention a text.
    pub scopes: BTreeMap<String, Faults>,
    pub rules: Vec<Rule>,
}

impl From<Faults> for Scenario {
    fn from(faults: Faults) -> Self {
        Self { faults, ..Self::default() }
    }
}

impl FromStr for Scenario {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            scopes: BTreeMap<String, Map<String, Value>>,
            #[serde(default)]
            rules: Vec<Rule>,
            #[serde(flatten)]
            settings: Map<String, Value>,
        }
        let file: File = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        let mut scopes = BTreeMap::new();
        for (text, settings) in file.scopes {
            let faults = Faults::from_settings(settings).with_context(|| format!("scope {text:?}"))?;
            scopes.insert(text, faults);
        }
        Ok(Self { faults: Faults::from_settings(file.settings)?, scopes, rules: file.rules })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::faults::Delay;

    #[test]
    fn a_file_changes_only_the_settings_that_it_names() {
        let file: Scenario = "\u{feff}{\"base\": \"typical\", \"ec2Role\": \"20s..1m\"}\r\n".parse().unwrap();
        assert_eq!(file.faults, Faults { ec2_role: Delay::between(20.0, 60.0), ..Faults::typical() });
    }

    #[test]
    fn a_bad_setting_is_named() {
        for (text, expected) in [
            (r#"{"ec2Role": "9s..1s"}"#, "ec2Role: \"9s..1s\" is not a delay"),
            (r#"{"ec2role": "1s"}"#, "unknown field `ec2role`"),
            (r#"{"scopes": {"shop": {"throttleRate": 5}}}"#, "scope \"shop\": throttleRate: 5 is not between"),
            (r#"{"base": "stormy"}"#, "not calm, typical or hostile"),
        ] {
            let error = format!("{:#}", text.parse::<Scenario>().unwrap_err());
            assert!(error.contains(expected), "{error}");
        }
    }
}
