//! Writes what the solver has found as few lines, with the policies' own wildcards.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize};
use settle_spec::wildcard_match;

use crate::{
    budget::{Budget, Checked},
    catalogue::{self, Action, Level},
    solver::Slice,
};

/// An action on a resource. Either may be a pattern.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permission {
    pub action: String,
    pub resource: String,
    /// The highest among the actions.
    pub level: Level,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except_actions: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except_resources: Vec<String>,
    /// Set if it holds only for some requests, such as `when aws:RequestedRegion StringEquals eu-west-1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
}

/// Actions by their folded names.
type Actions<'a> = BTreeMap<&'a str, Action<'a>>;

/// What the actions of one line have in common. An unconditional one sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Extent<'a> {
    condition: Option<&'a str>,
    except: BTreeSet<&'a str>,
    resource: &'a str,
}

/// The most powerful first. `considered` are all the actions that the solver was given, in order.
pub fn summarize(slices: &[Slice<'_>], considered: &[Action<'_>], budget: &Budget) -> Checked<Vec<Permission>> {
    let mut by_extent = BTreeMap::<_, Actions>::new();
    let mut inapplicable = BTreeMap::<_, BTreeSet<_>>::new();
    for slice in slices {
        let (resource, except) = (slice.resource.text.as_str(), slice.except.iter().map(|it| &*it.text).collect());
        let actions = by_extent.entry(Extent { condition: slice.condition.as_deref(), except, resource }).or_default();
        actions.extend(slice.actions.iter().map(|(action, _)| (action.folded, *action)));
        inapplicable.entry(resource).or_default().extend(slice.inapplicable.iter().map(|action| action.folded));
    }
    let mut permissions = Vec::new();
    for (extent, actions) in &by_extent {
        let mut left = actions.clone();
        for resource in ["*", extent.resource] {
            let wider = Extent { condition: None, except: BTreeSet::new(), resource };
            if let Some(said_already) = by_extent.get(&wider).filter(|_| wider != *extent) {
                left.retain(|folded, _| !said_already.contains_key(folded));
            }
        }
        let is_no_exception =
            |folded: &str| actions.contains_key(folded) || inapplicable[extent.resource].contains(folded);
        let mut wildcards: Vec<_> = left.values().filter(|action| action.is_stand_in).copied().collect();
        wildcards.sort_by_key(|wildcard| wildcard.folded.len());
        for wildcard in wildcards {
            if left.contains_key(wildcard.folded) {
                let members = members_of(&wildcard, considered, budget)?;
                let taken = members.iter().filter_map(|member| left.remove(member.folded));
                let level = taken.filter(|it| !it.is_stand_in).map(|it| it.level).max().unwrap_or(Level::Unknown);
                let except_actions = exceptions(&members, is_no_exception, budget)?;
                permissions.push(Permission { except_actions, ..extent.of(wildcard.name, level) });
            }
        }
        permissions.extend(left.values().map(|action| extent.of(action.name, action.level)));
    }
    permissions.sort_by_key(|permission| Reverse(permission.level));
    Ok(permissions)
}

/// Those of `actions`, which are in order, that the wildcard of a stand-in matches.
fn members_of<'a>(wildcard: &Action<'_>, actions: &[Action<'a>], budget: &Budget) -> Checked<Vec<Action<'a>>> {
    let pattern = wildcard.name.to_ascii_lowercase();
    let near = catalogue::near_in(actions, &pattern);
    budget.spend(10 + near.len())?;
    Ok(near.iter().filter(|action| wildcard_match(&pattern, action.folded)).copied().collect())
}

/// The members that are left out, under a wildcard where all that it matches is left out.
fn exceptions(members: &[Action<'_>], is_no_exception: impl Fn(&str) -> bool, budget: &Budget) -> Checked<Vec<String>> {
    let mut left: Actions =
        members.iter().filter(|it| !is_no_exception(it.folded)).map(|it| (it.folded, *it)).collect();
    let mut wildcards: Vec<_> = left.values().filter(|action| action.is_stand_in).copied().collect();
    wildcards.sort_by_key(|wildcard| wildcard.folded.len());
    let mut names = BTreeSet::new();
    for wildcard in wildcards {
        if left.remove(wildcard.folded).is_some() {
            let covered = members_of(&wildcard, members, budget)?;
            if covered.iter().all(|action| !is_no_exception(action.folded)) {
                names.insert(wildcard.name);
                for action in covered {
                    left.remove(action.folded);
                }
            }
        }
    }
    names.extend(left.values().map(|action| action.name));
    Ok(names.into_iter().map(str::to_owned).collect())
}

impl Extent<'_> {
    fn of(&self, action: &str, level: Level) -> Permission {
        Permission {
            action: action.into(),
            resource: self.resource.into(),
            level,
            except_actions: Vec::new(),
            except_resources: self.except.iter().map(|&pattern| pattern.into()).collect(),
            condition: self.condition.map(Into::into),
        }
    }
}

impl Permission {
    /// Such as `s3:* (except s3:Get*)`.
    pub fn describe_action(&self) -> String {
        self.action.clone() + &except(&self.except_actions)
    }

    /// Such as `on arn:aws:s3:::shop/* when aws:SecureTransport Bool true`.
    pub fn describe_extent(&self) -> String {
        let condition = self.condition.as_ref().map(|condition| format!(" {condition}")).unwrap_or_default();
        format!("on {}{}{condition}", self.resource, except(&self.except_resources))
    }
}

fn except(items: &[String]) -> String {
    const NAMED: usize = 3;
    match items.len() {
        0 => String::new(),
        1..=NAMED => format!(" (except {})", items.join(", ")),
        count => format!(" (except {} and {} more)", items[..NAMED].join(", "), count - NAMED),
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.describe_action(), self.describe_extent())
    }
}
