//! Facts grouped by what they are about, so that a check can follow one setting through its changes.

use std::collections::{BTreeMap, BTreeSet};

use settle_spec::{Principal, PrincipalKind};

use super::Subject;

/// One setting of one subject, which a write can change without touching the others.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Field {
    pub subject: Subject,
    pub part: Part,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    /// That the subject exists, with a role's description, a policy's document or the role in a profile.
    Main,
    Tag(String),
    Boundary,
    Trust,
    InlinePolicy(String),
    SecurityGroups,
    MetadataOptions,
    InstanceProfile,
    /// The role of `$LATEST` or of an alias, or one of a service's two.
    RoleOf(String),
    /// The code of `$LATEST`, an alias, a service or a group.
    ReleaseOf(String),
    Grant {
        principal: String,
        action: String,
    },
}

/// The facts about one field. There are none when it is absent.
pub(crate) type Facts = Vec<String>;

#[derive(Default)]
pub(crate) struct Fields(pub BTreeMap<Field, Facts>);

#[derive(Clone, Debug)]
pub(crate) struct Edit {
    pub before: Facts,
    pub after: Facts,
}

impl Subject {
    pub(crate) fn field(&self, part: Part) -> Field {
        Field { subject: self.clone(), part }
    }
}

impl Field {
    /// The resource that it belongs to. An attachment or a grant belongs to the role that it gives permissions to.
    pub fn resource(&self) -> Subject {
        match (&self.subject, &self.part) {
            (Subject::Attachment(Principal { kind: PrincipalKind::Role, name }, _), _) => Subject::role(name),
            (_, Part::Grant { principal, .. }) => Subject::role(principal),
            (subject, _) => subject.clone(),
        }
    }
}

impl Fields {
    pub fn get(&self, field: &Field) -> Facts {
        self.0.get(field).cloned().unwrap_or_default()
    }

    pub fn edits_to(&self, later: &Self) -> BTreeMap<Field, Edit> {
        let fields: BTreeSet<_> = self.0.keys().chain(later.0.keys()).collect();
        let changed = fields.into_iter().filter(|field| self.0.get(field) != later.0.get(field));
        changed.map(|field| (field.clone(), Edit { before: self.get(field), after: later.get(field) })).collect()
    }
}

impl Edit {
    pub fn added(&self) -> Facts {
        without(&self.after, &self.before)
    }

    pub fn removed(&self) -> Facts {
        without(&self.before, &self.after)
    }
}

/// A fact that is there twice must be taken away twice.
fn without(facts: &Facts, others: &Facts) -> Facts {
    let mut rest = facts.clone();
    for other in others {
        if let Some(index) = rest.iter().position(|fact| fact == other) {
            rest.remove(index);
        }
    }
    rest
}
