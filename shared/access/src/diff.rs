//! What a role gains and loses when its policies or its boundary change.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    actions,
    budget::{Checked, NotCompared},
    permissions::Permissions,
    rules::Rules,
    solver::{Query, Solver},
    summary::{Permission, summarize},
    trust::Trusted,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct AccessChange {
    pub resource: String,
    pub gains: Vec<Permission>,
    pub loses: Vec<Permission>,
    /// What its policies newly allow and its boundary stops.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<Permission>,
    /// Who may newly assume it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub newly_trusted: Vec<Trusted>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub no_longer_trusted: Vec<Trusted>,
    /// How many actions come or go only for resources that, by the catalogue, they cannot act on.
    #[serde(skip_serializing_if = "is_zero")]
    pub inapplicable: usize,
    /// How many entries of the lists above had no room. They are those of the lowest levels.
    #[serde(skip_serializing_if = "is_zero")]
    pub omitted: usize,
    /// Why the lists are not whole. If this is set, an empty list does not mean that nothing changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_compared: Option<String>,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl AccessChange {
    pub fn is_empty(&self) -> bool {
        *self == Self { resource: self.resource.clone(), ..Self::default() }
    }

    /// Cuts each list of permissions to `length` entries.
    pub fn truncate(&mut self, length: usize) {
        for list in [&mut self.gains, &mut self.loses, &mut self.blocked] {
            self.omitted += list.len().saturating_sub(length);
            list.truncate(length);
        }
    }
}

struct Difference {
    permissions: Vec<Permission>,
    inapplicable: usize,
}

impl Solver {
    /// The caller fills in the resource and the trust.
    pub fn compare(&self, before: &Permissions<'_>, after: &Permissions<'_>) -> AccessChange {
        if before.context == after.context && before.is_copy_of(after) {
            return AccessChange::default();
        }
        let compared = self.begin([before, after]).and_then(|()| self.compare_read(before, after));
        compared.unwrap_or_else(|why| AccessChange { not_compared: Some(why.to_string()), ..AccessChange::default() })
    }

    fn compare_read(&self, before: &Permissions<'_>, after: &Permissions<'_>) -> Checked<AccessChange> {
        let (old, new) = (Rules::of(before), Rules::of(after));
        let gains = self.difference(&[&new], &[&old], false)?;
        let loses = self.difference(&[&old], &[&new], true)?;
        let (asked_before, asked) = (Rules::of(&before.without_boundary()), Rules::of(&after.without_boundary()));
        let blocked = self.difference(&[&asked], &[&Rules::of(&after.boundary_alone()), &asked_before], true)?;
        Ok(AccessChange {
            inapplicable: gains.inapplicable + loses.inapplicable,
            gains: gains.permissions,
            loses: loses.permissions,
            blocked: blocked.permissions,
            ..AccessChange::default()
        })
    }

    /// What the role has `before`, and is still given by its policies `after`, and loses to its boundary.
    pub fn lost_to_boundary(
        &self,
        before: &Permissions<'_>,
        after: &Permissions<'_>,
    ) -> Result<Vec<Permission>, NotCompared> {
        if [before, after].iter().any(|side| side.without_boundary().policies.is_empty()) {
            return Ok(Vec::new());
        }
        self.begin([before, after])?;
        let (old, asked) = (Rules::of(before), Rules::of(&after.without_boundary()));
        Ok(self.difference(&[&asked, &old], &[&Rules::of(&after.boundary_alone())], true)?.permissions)
    }

    fn begin(&self, sides: [&Permissions<'_>; 2]) -> Checked<()> {
        if let Some(policy) = sides.into_iter().find_map(Permissions::first_unread) {
            return Err(NotCompared::Unread(policy.into()));
        }
        self.budget.begin_check();
        self.budget.spend(1)
    }

    fn difference(
        &self,
        allowed_by: &[&Rules],
        denied_by: &[&Rules],
        spares_installation: bool,
    ) -> Checked<Difference> {
        let all = [allowed_by, denied_by].concat();
        self.budget.spend(all.iter().map(|rules| rules.size()).sum())?;
        let actions = actions::possibly_allowed(allowed_by[0], &all, &self.budget)?;
        let slices = self.solve(&Query { actions: &actions, allowed_by, denied_by, spares_installation })?;
        let mut inapplicable: BTreeSet<_> = slices.iter().flat_map(|it| &it.inapplicable).map(|it| it.folded).collect();
        for (action, _) in slices.iter().flat_map(|slice| &slice.actions) {
            inapplicable.remove(action.folded);
        }
        Ok(Difference { permissions: summarize(&slices, &actions, &self.budget)?, inapplicable: inapplicable.len() })
    }
}
