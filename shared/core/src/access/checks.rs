//! The checks that can refuse a plan.

use std::collections::BTreeSet;

use settle_access::{Permission, Review, way_past_boundary};
use settle_spec::{Address, Problem, Section};

use super::present;
use crate::{
    model::{Kind, Question, Warning},
    toolkit::{Draft, Origin},
};

/// A message lists so many lost permissions at most.
const LISTED: usize = 20;

pub fn check(draft: &mut Draft<'_>, review: &Review<'_>) {
    let scene = draft.scene;
    let mut problems = review.broken_assertions();
    problems.extend(scene.spec.roles.keys().filter_map(|key| loss_by_adoption(draft, review, key)));
    let findings = if scene.needs_findings() { review.findings() } else { Vec::new() };
    let findings = findings.into_iter().map(Warning::from);
    if scene.spec.options.strict {
        problems.extend(findings.map(|finding| finding.to_problem()));
    } else {
        draft.plan.warnings.extend(findings);
    }
    // A policy that was made or edited a moment ago may be readable at the next try.
    let is_unread =
        |it: &Question| matches!(it, Question::PolicyText(arn) if !draft.seen.policy_texts.contains_key(arn));
    let may_appear = draft.seen.answered.iter().any(is_unread);
    for problem in problems {
        draft.note_problem(Kind::Invalid, problem, may_appear);
    }
}

/// An adopted role keeps its boundary for good, so what that takes away needs the user's word.
fn loss_by_adoption<'a>(draft: &Draft<'a>, review: &Review<'a>, key: &str) -> Option<Problem> {
    let (role, address) = (&draft.scene.spec.roles[key], Section::Roles.at(key));
    let identity = draft.identities.get(&address).filter(|it| it.origin == Origin::Adopted && !role.accept_boundary)?;
    let view = draft.seen.role(&identity.entity.arn)?;
    let boundary = role.permissions_boundary.as_deref().unwrap_or(review.default_boundary);
    if view.settings.permissions_boundary.as_deref() == Some(boundary) {
        return None;
    }
    let name = identity.entity.name();
    match review.solver.lost_to_boundary(&present::permissions(draft, review, view), &review.permissions(key)) {
        Ok(lost) if lost.is_empty() => None,
        Ok(lost) => Some(refusal(&address, name, &lost, boundary == review.default_boundary)),
        Err(why) => Some(Problem::at(
            &address,
            format!("adopting {name} gives it a boundary for good, and what that takes away is not known: {why}"),
            "Check it yourself, and then set `acceptBoundary: true`.",
        )),
    }
}

fn refusal(address: &Address, role: &str, lost: &[Permission], is_default_boundary: bool) -> Problem {
    let mut listed: Vec<_> = lost.iter().take(LISTED).map(Permission::to_string).collect();
    if lost.len() > LISTED {
        listed.push(format!("and {} more, which a plan with `acceptBoundary` lists", lost.len() - LISTED));
    }
    let message = format!(
        "adopting {role} gives it a boundary for good, which takes away access that it has and that the spec still \
         asks for: {}",
        listed.join("; ")
    );
    let by_parameter = lost.iter().filter(|_| is_default_boundary).flat_map(|it| way_past_boundary(&it.action));
    let mut ways: Vec<_> = by_parameter.collect::<BTreeSet<_>>().into_iter().collect();
    ways.extend([
        "give the role a `permissionsBoundary` from AllowedBoundaries that allows these",
        "take them out of the spec",
        "leave the role as it is, and add policies to it under `attachments`",
        "or set `acceptBoundary: true` to lose them",
    ]);
    Problem::at(address, message, format!("The ways out: {}.", ways.join("; ")))
}
