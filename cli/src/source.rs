//! A spec's text, kept so that problems can be shown in it.

use std::sync::Arc;

/// A spec's decoded text.
#[derive(Clone, Debug)]
pub struct Source {
    pub label: Arc<str>,
    pub text: Arc<str>,
}
