//! The documents that decide what one role may do.

use std::borrow::Cow;

use serde_json::json;
use settle_spec::PolicyDocument;

use crate::context::Context;

#[derive(Clone, Debug, Default)]
pub struct Permissions<'a> {
    /// What is known of each request that the role makes.
    pub context: Context,
    pub(crate) policies: Vec<Policy<'a>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Policy<'a> {
    pub layer: Layer,
    /// For messages, such as `policies.read`.
    pub name: String,
    pub document: Option<Cow<'a, PolicyDocument>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    /// A managed or an inline policy, or a grant to the role. A boundary limits each in the same way.
    Identity,
    Boundary,
    /// Its denials of particular resources guard the installation, which a workload's `*` is not meant to reach.
    DefaultBoundary,
}

impl<'a> Permissions<'a> {
    /// Those of a role that has no policy yet.
    pub fn of_role() -> Self {
        Self { context: Context::of_role(), policies: Vec::new() }
    }

    /// A `document` of `None` could not be read, and may allow or deny anything.
    pub fn add(&mut self, layer: Layer, name: impl Into<String>, document: Option<Cow<'a, PolicyDocument>>) {
        self.policies.push(Policy { layer, name: name.into(), document });
    }

    /// Adds statements to the identity layer.
    pub fn add_statements(&mut self, name: impl Into<String>, statements: serde_json::Value) {
        let document = PolicyDocument(json!({"Version": "2012-10-17", "Statement": statements}));
        self.add(Layer::Identity, name, Some(Cow::Owned(document)));
    }

    /// Whether they have the same documents, in any order and under any names. An unread one counts by its name.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let is_same = |a: &Policy<'_>, b: &Policy<'_>| {
            a.layer == b.layer && a.document == b.document && (a.document.is_some() || a.name == b.name)
        };
        let has_all = |side: &Self, of: &Self| of.policies.iter().all(|a| side.policies.iter().any(|b| is_same(a, b)));
        has_all(self, other) && has_all(other, self)
    }

    pub(crate) fn first_unread(&self) -> Option<&str> {
        self.policies.iter().find(|policy| policy.document.is_none()).map(|policy| policy.name.as_str())
    }

    pub(crate) fn has_default_boundary(&self) -> bool {
        self.policies.iter().any(|policy| policy.layer == Layer::DefaultBoundary)
    }

    pub(crate) fn without_boundary(&self) -> Permissions<'_> {
        self.only(|layer| layer == Layer::Identity)
    }

    /// Those of a role that only the boundary limits.
    pub(crate) fn boundary_alone(&self) -> Permissions<'_> {
        let mut alone = self.only(|layer| layer != Layer::Identity);
        alone.add_statements("", json!({"Effect": "Allow", "Action": "*", "Resource": "*"}));
        alone
    }

    fn only(&self, is_kept: fn(Layer) -> bool) -> Permissions<'_> {
        let mut kept = Permissions { context: self.context.clone(), policies: Vec::new() };
        for policy in self.policies.iter().filter(|policy| is_kept(policy.layer)) {
            kept.add(policy.layer, &policy.name, policy.document.as_deref().map(Cow::Borrowed));
        }
        kept
    }

    pub fn documents_mut(&mut self) -> impl Iterator<Item = &mut PolicyDocument> {
        self.policies.iter_mut().filter_map(|policy| Some(policy.document.as_mut()?.to_mut()))
    }
}
