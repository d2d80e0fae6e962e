//! What the reader knows about a spec's text that the spec itself does not hold.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    finding::Finding,
    inputs::VarValues,
    place::{Place, Span},
    sources::Sources,
};

/// Two specs are equal, and have the same digest, whatever their notes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SourceNotes {
    /// Where each statement, action and assertion stands, by its path. Empty for a spec that came as an object.
    pub places: BTreeMap<String, Place>,
    /// The included file of each of those that is not in the spec itself.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// Only the reader can find these, since the variables are gone from the spec.
    pub stray_variables: Vec<Finding>,
    /// Whether it was read offline, so that `accountId` or `region` was filled in with a placeholder.
    #[serde(skip)]
    pub has_placeholders: bool,
    /// The values from outside the spec, once it is known which override which, and which are lists.
    #[serde(skip)]
    pub given_vars: VarValues,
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
    pub fn into_notes(self, sources: &Sources, has_placeholders: bool, given_vars: VarValues) -> SourceNotes {
        let of_strays = self.stray_variables.iter().filter_map(|(_, span)| *span);
        let places = sources.places_of(self.spans.iter().map(|(_, span)| *span).chain(of_strays));
        let placed = |(finding, span): (Finding, Option<Span>)| Finding {
            place: span.map(|span| places[&span]),
            file: sources.file_of(span),
            ..finding
        };
        SourceNotes {
            stray_variables: self.stray_variables.into_iter().map(placed).collect(),
            files: self
                .spans
                .iter()
                .filter_map(|(path, span)| Some((path.clone(), sources.file_of(Some(*span))?)))
                .collect(),
            places: self.spans.into_iter().map(|(path, span)| (path, places[&span])).collect(),
            has_placeholders,
            given_vars,
        }
    }
}
