//! `outside-boundary`: an Allow that the role's boundary takes away.
//!
//! An action that is written out is reported if it loses any resource. A wildcard is reported only if it loses all.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
};

use settle_spec::{FindingCode, Section, texts};

use super::written::{Document, Remark, Written};
use crate::{
    actions,
    boundary::way_past_boundary,
    budget::Checked,
    context::Context,
    permissions::Permissions,
    review::Review,
    rules::Rules,
    solver::{Query, Solver},
};

/// A boundary, and those roles under it that have one document.
pub struct Limits<'a> {
    pub is_default: bool,
    permissions: Permissions<'a>,
    rules: Rules,
    /// Such as `roles.app and roles.batch`.
    roles: String,
}

impl<'a> Limits<'a> {
    /// A boundary that was not read gives no finding.
    pub fn of(review: &Review<'a>, document: &Document<'_>) -> Vec<Self> {
        let mut by_boundary = BTreeMap::<_, Vec<_>>::new();
        for &key in &document.roles {
            let role = &review.spec.roles[key];
            if !role.ignore.contains(&FindingCode::OutsideBoundary) {
                by_boundary.entry(&role.permissions_boundary).or_default().push(Section::Roles.at(key));
            }
        }
        let mut limits = Vec::new();
        for roles in by_boundary.into_values() {
            let mut permissions = review.under_boundary(&roles[0], &review.spec.roles[&roles[0].key]);
            // One answer must hold for all the roles.
            permissions.context = Context::of_role();
            let roles = match &roles[..] {
                [only] => only.to_string(),
                [first, second] => format!("{first} and {second}"),
                all => format!("{} and {} other roles", all[0], all.len() - 1),
            };
            if permissions.first_unread().is_none() {
                let (is_default, rules) =
                    (permissions.has_default_boundary(), Rules::of(&permissions.boundary_alone()));
                limits.push(Self { is_default, permissions, rules, roles });
            }
        }
        limits
    }

    pub fn check(&self, statement: &Written<'_>, solver: &Solver, remarks: &mut Vec<Remark>) -> Checked<()> {
        if statement.parsed.is_deny || statement.parsed.is_not_action {
            return Ok(());
        }
        // A request that the statement allows has the values that its condition demands.
        let demanded = demanded_context(statement);
        let given = demanded.as_ref().map(|context| Rules::given(&self.permissions.boundary_alone(), context));
        let boundary = given.as_ref().unwrap_or(&self.rules);
        let mut without_condition = Cow::Borrowed(statement.json);
        if statement.json.get("Condition").is_some() {
            without_condition.to_mut()["Condition"].take();
        }
        let asked = Rules::of_one(statement.document.parse(&without_condition, &Context::default()));
        let members: Vec<_> = asked.statements[0].actions.iter().map(actions::named_by).collect();
        let actions = members.concat();
        solver.budget.spend(actions.len() + given.as_ref().map_or(0, Rules::size))?;

        let (allowed_by, denied_by) = (&[&asked], &[boundary]);
        let stopped = solver.solve(&Query { actions: &actions, allowed_by, denied_by, spares_installation: true })?;
        let mut lost_on = HashMap::new();
        for slice in stopped.iter().filter(|slice| slice.condition.is_none()) {
            lost_on.extend(slice.actions.iter().map(|(action, _)| (action.folded, slice)));
        }
        if lost_on.is_empty() {
            return Ok(());
        }
        let allowed_by = &[&asked, boundary];
        let left = solver.solve(&Query { actions: &actions, allowed_by, denied_by: &[], spares_installation: true })?;
        let left: HashSet<_> = left.iter().flat_map(|slice| &slice.actions).map(|(action, _)| action.folded).collect();

        for (index, (pattern, members)) in asked.statements[0].actions.iter().zip(&members).enumerate() {
            let Some(lost) = members.iter().find_map(|action| lost_on.get(action.folded)) else { continue };
            let (name, roles) = (&pattern.written, &self.roles);
            let message = if members.iter().all(|action| !left.contains(action.folded)) {
                format!("the boundary of {roles} takes {name} away, so allowing it here has no effect")
            } else if pattern.stand_in.is_some() || (pattern.folded == "iam:passrole" && statement.is_unlimited()) {
                // `broad-grant` says what is left of iam:PassRole.
                continue;
            } else {
                let kept: Vec<_> = lost.except.iter().map(|pattern| pattern.text.as_str()).collect();
                let except = if kept.is_empty() { String::new() } else { format!(", except on {}", kept.join(", ")) };
                format!("the boundary of {roles} takes away {name} on {}{except}", lost.resource.text)
            };
            let otherwise = "remove it, or give the role a `permissionsBoundary` from AllowedBoundaries that allows it";
            let hint = way_past_boundary(name).filter(|_| self.is_default).unwrap_or(otherwise);
            remarks.push(statement.remark_at(index, FindingCode::OutsideBoundary, message, hint));
        }
        Ok(())
    }
}

/// The keys that the statement's condition ties to one value each, if there are any.
fn demanded_context(statement: &Written<'_>) -> Option<Context> {
    let tests = ["StringEquals", "StringLike"].into_iter().filter_map(|it| statement.json["Condition"][it].as_object());
    let single = tests.flatten().filter_map(|(key, values)| {
        let values: Vec<_> = texts(values).collect();
        (values.len() == 1 && !values[0].contains(['*', '?', '$'])).then_some((key, values))
    });
    single.fold(None, |context, (key, values)| Some(context.unwrap_or_default().with(key, values)))
}
