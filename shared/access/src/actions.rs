//! Chooses the actions to look at, and sorts them into groups that the same statements cover.

use std::collections::{BTreeMap, HashMap};

use settle_spec::wildcard_match;

use crate::{
    budget::{Budget, Checked},
    catalogue::{self, Action, service_of},
    rules::{ActionPattern, Rules, Statement},
};

/// What it costs to sort one action, besides the patterns that it is compared with.
const STEPS_PER_ACTION: usize = 10;

/// Every action that `rules` may allow. For what the catalogue lacks it takes the actions that `all` write out, and a
/// stand-in for each of their wildcards.
pub fn possibly_allowed<'a>(rules: &Rules, all: &[&'a Rules], budget: &Budget) -> Checked<Vec<Action<'a>>> {
    let allows = || rules.statements.iter().filter(|it| it.is_identity_allow() && !it.scopes.is_empty());
    let mut actions: Vec<Action<'a>> = Vec::new();
    if allows().any(|statement| statement.is_not_action) {
        actions.extend_from_slice(catalogue::near("*"));
        actions.push(Action::unlisted("*", "#:#", true));
    } else {
        for pattern in allows().flat_map(|statement| &statement.actions) {
            budget.spend(STEPS_PER_ACTION + catalogue::near(&pattern.folded).len())?;
            actions.extend(catalogue::matching(&pattern.folded));
        }
    }
    let patterns = all.iter().flat_map(|rules| &rules.statements).flat_map(|statement| &statement.actions);
    actions.extend(patterns.filter_map(unlisted));
    budget.spend(actions.len() * STEPS_PER_ACTION)?;
    actions.sort_by_key(|action| action.folded);
    actions.dedup_by_key(|action| action.folded);
    Ok(actions)
}

/// The catalogue's actions that a pattern matches, or else the one that it writes out or stands for.
pub fn named_by(pattern: &ActionPattern) -> Vec<Action<'_>> {
    let listed: Vec<_> = catalogue::matching(&pattern.folded).collect();
    if listed.is_empty() { unlisted(pattern).into_iter().collect() } else { listed }
}

fn unlisted(pattern: &ActionPattern) -> Option<Action<'_>> {
    match &pattern.stand_in {
        Some(stand_in) => Some(Action::unlisted(&pattern.written, stand_in, true)),
        None => catalogue::near(&pattern.folded)
            .is_empty()
            .then(|| Action::unlisted(&pattern.written, &pattern.folded, false)),
    }
}

/// The actions, by the indexes of the statements that cover them.
pub fn grouped<'a>(
    actions: &[Action<'a>],
    statements: &[&Statement],
    budget: &Budget,
) -> Checked<BTreeMap<Vec<usize>, Vec<Action<'a>>>> {
    let mut by_service: HashMap<&str, Vec<(&str, usize)>> = HashMap::new();
    let mut for_any_service = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        budget.spend(1 + statement.actions.len())?;
        for ActionPattern { folded, .. } in &statement.actions {
            let service = service_of(folded);
            let list = if service.contains(['*', '?']) {
                &mut for_any_service
            } else {
                by_service.entry(service).or_default()
            };
            list.push((folded.as_str(), index));
        }
    }
    let negated: Vec<_> = (0..statements.len()).filter(|&index| statements[index].is_not_action).collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for action in actions {
        let of_service = by_service.get(service_of(action.folded)).map_or(&[][..], Vec::as_slice);
        budget.spend(STEPS_PER_ACTION + of_service.len() + for_any_service.len() + negated.len())?;
        let patterns = of_service.iter().chain(&for_any_service);
        let mut naming: Vec<_> =
            patterns.filter(|(pattern, _)| wildcard_match(pattern, action.folded)).map(|(_, index)| *index).collect();
        naming.sort_unstable();
        naming.dedup();
        let mut covering: Vec<_> = naming.iter().copied().filter(|&index| !statements[index].is_not_action).collect();
        covering.extend(negated.iter().filter(|index| naming.binary_search(index).is_err()));
        groups.entry(covering).or_default().push(*action);
    }
    Ok(groups)
}
