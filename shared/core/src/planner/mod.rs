//! The planner: a pure function of the spec, the inventory and what AWS shows.
//!
//! Apply, destroy (the empty spec), retire and drift (a plan that is not empty) all use it. Each kind adds its steps to
//! one [`Draft`]. Whatever no kind has put in the next inventory is then retired.

mod bake;
mod fate;
mod moves;
mod options;
mod release;
mod restoration;
mod retention;
mod retirement;

pub use moves::follow_moves;
pub use release::way_out_by_release;

use crate::{
    access, kinds,
    model::{Observed, Plan},
    toolkit::{Draft, Refusal, Scene},
};

/// The plan is whole even when it is refused, so that a drift report can show both.
pub fn plan(scene: &Scene<'_>, observed: &Observed) -> (Plan, Option<Refusal>) {
    let observed = observed.corrected(scene.holdings, scene.now);
    let mut draft = Draft::new(scene, &observed);
    draft.plan.change_of_options = options::change(scene);
    if scene.goal.converges() {
        for kind in kinds::all() {
            kind.choose_identities(&mut draft);
        }
        for kind in kinds::all() {
            kind.plan(&mut draft);
        }
        for kind in kinds::all() {
            kind.complete_plan(&mut draft);
        }
        draft.settle_everything();
    }
    release::hold_the_rest(&mut draft);
    retirement::plan(&mut draft);
    release::offer_for_problems(&mut draft);
    moves::review(&mut draft);
    access::review(&mut draft);
    bake::plan(&mut draft);
    draft.finish()
}
