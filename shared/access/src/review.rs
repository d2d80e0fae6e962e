//! A spec, together with what is known of the account that it is for.

use std::{borrow::Cow, collections::BTreeMap};

use settle_spec::{Account, Address, Document, PolicyDocument, Reference, Role, Section, Spec, name_in_arn};

use crate::{
    permissions::{Layer, Permissions},
    solver::Solver,
};

pub struct Review<'a> {
    pub spec: &'a Spec,
    pub solver: &'a Solver,
    pub account: &'a Account,
    /// Whether `account` and `arns` are the real ones. Offline they are not.
    pub is_real: bool,
    /// Those of the spec's roles, policies and profiles.
    pub arns: BTreeMap<Address, String>,
    /// The ARN of the boundary for a role that names none.
    pub default_boundary: &'a str,
    /// The managed policies that were read, as they are now, by their ARNs in lower case.
    pub documents: BTreeMap<String, &'a PolicyDocument>,
    /// By a role's key, the ARNs of the policies that other deployments have attached to it.
    pub attached_by_others: BTreeMap<String, Vec<String>>,
}

impl<'a> Review<'a> {
    /// What the role with this key will have once the spec is applied.
    pub fn permissions(&self, key: &str) -> Permissions<'a> {
        let (role, address) = (&self.spec.roles[key], Section::Roles.at(key));
        let mut permissions = self.under_boundary(&address, role);
        for (name, document) in &role.inline_policies {
            permissions.add(Layer::Identity, format!("inline policy {name}"), Some(Cow::Owned(self.resolve(document))));
        }
        let by_others = self.attached_by_others.get(key).into_iter().flatten().cloned().map(Reference::Arn);
        for policy in role.policies.iter().cloned().chain(by_others) {
            self.add_managed(&mut permissions, &policy);
        }
        for (grant, statements) in self.spec.grants_to(key, &self.arns[&address], self.account) {
            permissions.add_statements(grant.to_string(), statements.into());
        }
        permissions
    }

    /// Adds a managed policy as it will be once the spec is applied.
    pub fn add_managed(&self, permissions: &mut Permissions<'a>, policy: &Reference) {
        let own = match policy {
            Reference::Key(key) => Some(key),
            Reference::Arn(arn) => {
                self.spec.policies.keys().find(|key| self.arns[&Section::Policies.at(*key)].eq_ignore_ascii_case(arn))
            }
        };
        match (own, policy) {
            (Some(key), _) => {
                let document = self.resolve(&self.spec.policies[key].document);
                permissions.add(Layer::Identity, Section::Policies.at(key).to_string(), Some(Cow::Owned(document)));
            }
            (None, Reference::Arn(arn) | Reference::Key(arn)) => self.add_as_it_is(permissions, arn),
        }
    }

    /// Adds a managed policy as it is now.
    pub fn add_as_it_is(&self, permissions: &mut Permissions<'a>, arn: &str) {
        permissions.add(Layer::Identity, format!("policy {}", name_in_arn(arn)), self.document(arn));
    }

    /// Those of the role before any policy is added.
    pub(crate) fn under_boundary(&self, address: &Address, role: &Role) -> Permissions<'a> {
        let boundary = role.permissions_boundary.as_deref().unwrap_or(self.default_boundary);
        self.without_policies(&self.arns[address], Some(boundary))
    }

    /// Those of any role that has no policy.
    pub fn without_policies(&self, role: &str, boundary: Option<&str>) -> Permissions<'a> {
        let mut permissions = Permissions::of_role();
        if self.is_real {
            let context = permissions.context.with("aws:PrincipalArn", [role.to_owned()]);
            permissions.context = context.with("aws:PrincipalAccount", [self.account.id.clone()]);
        }
        if let Some(arn) = boundary {
            let (layer, name) = match arn == self.default_boundary {
                true => (Layer::DefaultBoundary, "the default boundary".into()),
                false => (Layer::Boundary, format!("the boundary {}", name_in_arn(arn))),
            };
            permissions.add(layer, name, self.document(arn));
        }
        permissions
    }

    fn document(&self, arn: &str) -> Option<Cow<'a, PolicyDocument>> {
        self.documents.get(&arn.to_ascii_lowercase()).copied().map(Cow::Borrowed)
    }

    pub fn resolve(&self, document: &Document) -> PolicyDocument {
        document.resolve(&|address| self.arns[address].clone())
    }
}
