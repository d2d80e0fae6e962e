//! What the reader knows about a spec's text that the spec itself does not hold.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    finding::Finding,
    place::{Place, Span, places_of},
};

/// Two specs are equal, and have the same digest, whatever their notes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SourceNotes {
    /// Where each statement, action and assertion stands, by its path. Empty for a spec that came as an object.
    pub places: BTreeMap<String, Place>,
    /// Only the reader can find these, since the variables are gone from the spec.
    pub stray_variables: Vec<Finding>,
    /// Whether it was read offline, so that `accountId` or `region` was filled in with a placeholder.
    #[serde(skip)]
    pub has_placeholders: bool,
}

impl SourceNotes {
    pub fn is_empty(&self) -> bool {
        self.places.is_empty() && self.stray_variables.is_empty()
    }
}

impl PartialEq for SourceNotes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The notes while a spec is being read.
#[derive(Default)]
pub(crate) struct PendingNotes {
    pub spans: Vec<(String, Span)>,
    pub stray_variables: Vec<(Finding, Option<Span>)>,
}

impl PendingNotes {
    /// `text` is what the spans refer to.
    pub fn into_notes(self, text: &str, has_placeholders: bool) -> SourceNotes {
        let of_strays = self.stray_variables.iter().filter_map(|(_, span)| *span);
        let places = places_of(self.spans.iter().map(|(_, span)| *span).chain(of_strays), text);
        let placed =
            |(finding, span): (Finding, Option<Span>)| Finding { place: span.map(|span| places[&span]), ..finding };
        SourceNotes {
            stray_variables: self.stray_variables.into_iter().map(placed).collect(),
            places: self.spans.into_iter().map(|(path, span)| (path, places[&span])).collect(),
            has_placeholders,
        }
    }
}
