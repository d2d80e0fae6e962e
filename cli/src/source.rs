//! A spec's text, kept so that problems can be shown in it.

use std::{collections::BTreeMap, sync::Arc};

/// The decoded text of a spec, or of a file that goes with one.
#[derive(Clone, Debug)]
pub struct Source {
    pub label: Arc<str>,
    pub text: Arc<str>,
    /// The files that it includes, by the paths that it has for them.
    pub included: Arc<BTreeMap<String, Source>>,
}

impl Source {
    pub fn new(label: &str, text: &str) -> Self {
        Self { label: label.into(), text: text.into(), included: Arc::default() }
    }

    /// The text that a problem with this `file` points into.
    pub fn of_file(&self, file: Option<&String>) -> Option<&Self> {
        file.map_or(Some(self), |file| self.included.get(file))
    }
}
