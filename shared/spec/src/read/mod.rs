//! Reads a [`Spec`] out of the tree. A mistake is noted and reading goes on, so that all are reported together; what
//! is built meanwhile has stand-ins for the broken parts and is thrown away.

pub(crate) mod advice;
pub(crate) mod entity;
pub(crate) mod field;
pub(crate) mod names;
pub(crate) mod object;
pub(crate) mod policy;
pub(crate) mod policy_values;
pub(crate) mod principals;
pub(crate) mod references;
pub(crate) mod scalars;
pub(crate) mod tags;
pub(crate) mod trust;
pub(crate) mod vars;

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    address::Address,
    model::Account,
    problem::Problems,
    tree::{Budget, Node},
};

/// What a door knows that the spec does not say.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// `None` offline: built-in variables get placeholders, and checks that need the real account are skipped.
    pub account: Option<Account>,
    /// The name that the door supplies. The spec's must agree.
    pub name: Option<String>,
    /// Used only when neither the door nor the spec has a name.
    pub default_name: Option<String>,
    /// Overrides `vars`.
    pub vars: BTreeMap<String, String>,
}

/// What every part of one reading shares.
pub(crate) struct Reader<'a> {
    pub context: &'a Context,
    pub problems: &'a Problems,
    pub budget: &'a Budget,
    pub vars: Vars,
    /// Every entry of every section, sound or not.
    pub declared: BTreeSet<Address>,
}

pub(crate) struct Vars {
    pub declared: BTreeMap<String, Node>,
    /// `None` is a variable whose mistake has been reported.
    pub known: RefCell<BTreeMap<String, Option<String>>>,
    /// The variables being worked out, outermost first.
    pub pending: RefCell<Vec<String>>,
    pub used: RefCell<BTreeSet<String>>,
}

impl Vars {
    pub fn declared_in(root: &Node) -> Self {
        let declared = root.entries_of("vars").iter().map(|entry| (entry.key.to_string(), entry.value.clone()));
        Self { declared: declared.collect(), known: <_>::default(), pending: <_>::default(), used: <_>::default() }
    }
}
