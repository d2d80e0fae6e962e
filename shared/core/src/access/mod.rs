//! Access checks in a plan: findings, assertions, what an adoption would lose, and what each role gains and loses.
//!
//! `settle_access` does the judging. This gives it the policies as AWS has them, and as the plan will leave them.

mod changes;
mod checks;
pub mod observe;
mod present;

use std::collections::BTreeMap;

use settle_access::{Answer, Quantifier, Question, Review, Solver};

use crate::{
    model::{Holding, Observed, Target, of_kind, owner_claimant},
    toolkit::{Draft, Purpose, Scene},
};

/// Call it once the draft has all its steps. It adds none, so nothing here is part of the plan's digest.
pub fn review(draft: &mut Draft<'_>) {
    let scene = draft.scene;
    if !scene.goal.converges() || scene.purpose == Purpose::Question || draft.is_refused() {
        return;
    }
    let solver = Solver::new(&scene.account.partition);
    checks::check(draft, &review_of(scene, draft.seen, &draft.plan.holdings, &solver));
    if scene.purpose == Purpose::Preview && !draft.is_refused() && draft.plan.changes_resources() {
        // With a budget of its own, so that costly checks do not leave a role uncompared.
        let solver = Solver::new(&scene.account.partition);
        draft.plan.access = changes::all(draft, &review_of(scene, draft.seen, &draft.plan.holdings, &solver));
    }
}

/// Whether the role with this key may do something once the spec is applied. `holdings` are the plan's.
pub fn answer(scene: &Scene<'_>, seen: &Observed, holdings: &[Holding], role: &str, question: &Question) -> Answer {
    let solver = Solver::new(&scene.account.partition);
    solver.ask(&review_of(scene, seen, holdings, &solver).permissions(role), question, Quantifier::All)
}

fn review_of<'a>(scene: &'a Scene<'a>, seen: &'a Observed, planned: &[Holding], solver: &'a Solver) -> Review<'a> {
    let live = || planned.iter().filter(|holding| holding.is_live());
    let arns = of_kind(live(), Holding::entity).map(|(holding, entity)| (holding.address.clone(), entity.arn.clone()));
    let documents = seen.policy_texts.iter().chain(&seen.documents);
    let (claimant, mut attached_by_others) = (owner_claimant(scene.deployment), BTreeMap::new());
    for (holding, role) in of_kind(live(), Holding::role) {
        let Some(attached) = seen.attached.get(&Target::role(&role.entity.arn)) else { continue };
        let stays = |it: &&String| attached.is_claimed_by_others(it, &claimant) && !role.policies.contains(*it);
        attached_by_others
            .insert(holding.address.key.clone(), attached.policies.iter().filter(stays).cloned().collect());
    }
    Review {
        spec: scene.spec,
        solver,
        account: scene.account,
        is_real: true,
        arns: arns.collect(),
        default_boundary: &scene.guardrails.boundary,
        documents: documents.map(|(arn, document)| (arn.to_ascii_lowercase(), document)).collect(),
        attached_by_others,
    }
}
