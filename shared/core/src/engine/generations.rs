//! `hold`: counts a deployment's generations, and stamps what each of them leaves behind.

use crate::model::{Action, Inventory, Run, Standing};

/// For a run that has committed. `new` is the inventory that it ends with, and `old` the one from before it.
pub fn record_commit(run: &Run, old: &Inventory, new: &mut Inventory) {
    match run.action {
        Action::Apply => new.hold = run.hold.unwrap_or(old.hold),
        Action::Destroy | Action::Release if new.spec.is_none() => (new.hold, new.generation) = (false, 0),
        Action::Destroy | Action::Release | Action::Retire | Action::Sweep => {}
    }
    for holding in &mut new.holdings {
        let is_held = new.hold && holding.standing == Standing::Kept;
        let was_live = || old.holdings.iter().any(|known| known.token == holding.token && known.is_live());
        if is_held && was_live() {
            holding.generation = Some(old.generation);
            new.generation = old.generation + 1;
        } else if !is_held || holding.generation <= run.retires_through {
            holding.generation = None;
        }
    }
}
