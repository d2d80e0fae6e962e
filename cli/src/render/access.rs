//! What each role gains and loses, for a reviewer with ten seconds, and the answer of `settle can`.

use std::collections::BTreeSet;

use settle_access::Question;
use settle_core::api::{AccessChange, Answer, Decision, Level, Permission, Trusted};

use super::{
    sheet::{Sheet, Tone},
    words::count,
};

/// For each list of one role. The lists come with the most powerful first.
const MOST_LINES: usize = 6;
const MOST_ACTIONS_IN_A_LINE: usize = 5;

/// One line of a role's block: its tone, its mark and its words.
pub struct Line(pub Tone, pub char, pub String);

pub fn changes(sheet: &mut Sheet, changes: &[AccessChange]) {
    if changes.is_empty() {
        return;
    }
    sheet.gap();
    sheet.line(0, [Tone::Strong.of("Access")]);
    for change in changes {
        sheet.line(2, [Tone::Strong.of(&change.resource)]);
        for Line(tone, mark, words) in lines(change) {
            sheet.line(4, [tone.of(format!("{mark} {words}"))]);
        }
    }
}

pub fn lines(change: &AccessChange) -> Vec<Line> {
    let mut lines = Vec::new();
    if let Some(why) = &change.not_compared {
        let extent =
            if change.gains.is_empty() && change.loses.is_empty() { "not compared" } else { "not compared in full" };
        lines.push(Line(Tone::Caution, '?', format!("{extent}: {why}")));
    }
    let mut add = |tone, mark, words: Vec<String>| lines.extend(words.into_iter().map(|words| Line(tone, mark, words)));
    add(Tone::Good, '+', permissions(&change.gains, ["gains", "may gain"]));
    add(Tone::Good, '+', principals(&change.newly_trusted, "can now be assumed by"));
    add(Tone::Bad, '-', permissions(&change.loses, ["loses", "may lose"]));
    add(Tone::Bad, '-', principals(&change.no_longer_trusted, "can no longer be assumed by"));
    add(Tone::Caution, '!', permissions(&change.blocked, ["its boundary stops", "its boundary may stop"]));
    if change.omitted > 0 {
        lines.push(Line(
            Tone::Caution,
            '?',
            format!("{} had no room in the plan", count(change.omitted, "further change")),
        ));
    }
    if lines.is_empty() && change.inapplicable > 0 {
        let actions = count(change.inapplicable, "action");
        lines.push(Line(
            Tone::Faint,
            '·',
            format!("the change touches {actions}, only on resources of the wrong type"),
        ));
    }
    lines
}

/// A line for each resource and condition. The second verb is for those with a condition.
fn permissions(permissions: &[Permission], [certain, possible]: [&str; 2]) -> Vec<String> {
    let mut groups: Vec<(String, Vec<&Permission>)> = Vec::new();
    let mut rest = Vec::new();
    for permission in permissions {
        let (extent, is_full) = (permission.describe_extent(), groups.len() == MOST_LINES);
        match groups.iter_mut().find(|(other, _)| *other == extent) {
            Some((_, group)) => group.push(permission),
            None if is_full => rest.push(permission),
            None => groups.push((extent, vec![permission])),
        }
    }
    let line = |(extent, group): (String, Vec<&Permission>)| {
        let (named, others) = group.split_at(group.len().min(MOST_ACTIONS_IN_A_LINE));
        let named: Vec<_> = named.iter().map(|permission| permission.describe_action()).collect();
        let others = if others.is_empty() { String::new() } else { format!(" and {}", in_brief(others)) };
        format!(
            "{} {}{others} {extent}",
            if group[0].condition.is_some() { possible } else { certain },
            named.join(", ")
        )
    };
    let rest = (!rest.is_empty()).then(|| format!("{certain} {} elsewhere; --json lists all", in_brief(&rest)));
    groups.into_iter().map(line).chain(rest).collect()
}

/// Such as `2400 more in 310 services (reads only)`.
fn in_brief(permissions: &[&Permission]) -> String {
    let services: BTreeSet<_> = permissions.iter().filter_map(|it| it.action.split(':').next()).collect();
    let level = match permissions.iter().map(|permission| permission.level).max() {
        Some(Level::Permissions) => " (some change permissions)",
        Some(Level::Write | Level::Tagging) => " (some write)",
        Some(Level::Read | Level::List) => " (reads only)",
        Some(Level::Unknown) | None => "",
    };
    format!("{} more in {}{level}", permissions.len(), count(services.len(), "service"))
}

fn principals(trusted: &[Trusted], phrase: &str) -> Vec<String> {
    let (plain, conditional): (Vec<_>, Vec<_>) = trusted.iter().partition(|it| it.condition.is_none());
    let name = |trusted: &Trusted| match trusted.principal.as_str() {
        "*" => "anyone".into(),
        id if id.bytes().all(|byte| byte.is_ascii_digit()) => format!("the account {id}"),
        other => other.to_owned(),
    };
    let plain = (!plain.is_empty()).then(|| plain.into_iter().map(name).collect::<Vec<_>>().join(", "));
    let conditional =
        conditional.into_iter().map(|it| format!("{} {}", name(it), it.condition.as_deref().unwrap_or_default()));
    plain.into_iter().chain(conditional).map(|who| format!("{phrase} {who}")).collect()
}

pub fn answer(sheet: &mut Sheet, role: &str, question: &Question, answer: &Answer) {
    let verdict = match answer.decision {
        Decision::Allowed => Tone::Good.of("allowed"),
        Decision::Denied => Tone::Bad.of("denied"),
        Decision::Depends => Tone::Caution.of("depends"),
    };
    let resource = question.resource.as_ref().map(|resource| format!(" on {resource}")).unwrap_or_default();
    let asked = format!(": {}{resource}, by the policies and the boundary of roles.{role}", question.action);
    sheet.line(0, [verdict, Tone::Plain.of(asked)]);
    sheet.list(2, &answer.because);
}
