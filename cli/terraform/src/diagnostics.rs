//! Our faults, warnings and changes of access, as Terraform shows them.

use settle_client::CallError;
use settle_core::{
    Fault,
    api::{AccessChange, PlannedStep, Trusted, Warning},
};
use settle_spec::is_unprintable;

use crate::protocol::Diagnostic;

const ERROR: i32 = 1;
const WARNING: i32 = 2;
/// For each list. `settle plan` shows the rest.
const MOST_LINES: usize = 20;

pub fn error(summary: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Diagnostic {
    diagnostic(ERROR, summary, lines)
}

fn diagnostic(severity: i32, summary: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Diagnostic {
    // Terraform writes these to the terminal as they are.
    let printable = |text: &str| text.replace(is_unprintable, "\u{fffd}");
    let lines: Vec<_> = lines.into_iter().map(|line| printable(line.as_ref())).collect();
    Diagnostic { severity, summary: printable(summary), detail: lines.join("\n") }
}

pub fn of_fault(summary: &str, fault: &Fault) -> Diagnostic {
    let place = fault.resource.as_ref().filter(|resource| !fault.message.contains(*resource));
    let cause = place.map_or(fault.message.clone(), |resource| format!("{resource}: {}", fault.message));
    let mut lines =
        if fault.problems.len() > 1 { at_most(fault.problems.iter().map(ToString::to_string)) } else { vec![cause] };
    lines.extend(
        fault.hint.iter().filter(|hint| !lines.iter().any(|line| line.contains(*hint))).cloned().collect::<Vec<_>>(),
    );
    lines.extend(at_most(fault.remaining.iter().map(|left| format!("Still to be done: {left}"))));
    error(summary, lines)
}

impl From<CallError> for Diagnostic {
    fn from(error: CallError) -> Self {
        of_fault("The request to settle failed", &error.fault)
    }
}

impl From<std::io::Error> for Diagnostic {
    fn from(cause: std::io::Error) -> Self {
        error("The provider cannot read what Terraform sent", [cause.to_string()])
    }
}

/// Terraform folds warnings that have one summary, so each says what it is about.
pub fn of_warning(deployment: &str, warning: &Warning) -> Diagnostic {
    let code = warning.code.as_ref().map(|code| format!(" [{code}]")).unwrap_or_default();
    let summary = format!("{deployment}: {}{code}", warning.path.as_ref().unwrap_or(&warning.resource));
    diagnostic(WARNING, &summary, [&warning.message].into_iter().chain(&warning.hint))
}

pub fn of_access(deployment: &str, change: &AccessChange) -> Diagnostic {
    let permissions =
        [("+ gains", &change.gains), ("- loses", &change.loses), ("! its boundary stops", &change.blocked)];
    let principals = [
        ("+ can now be assumed by", &change.newly_trusted),
        ("- can no longer be assumed by", &change.no_longer_trusted),
    ];
    let mut lines: Vec<_> = change.not_compared.iter().map(|why| format!("? not compared in full: {why}")).collect();
    for (verb, list) in permissions {
        lines.extend(at_most(list.iter().map(|permission| format!("{verb} {permission}"))));
    }
    for (verb, list) in principals {
        let line = |it: &Trusted| format!("{verb} {} {}", it.principal, it.condition.as_deref().unwrap_or_default());
        lines.extend(at_most(list.iter().map(line)));
    }
    diagnostic(WARNING, &format!("{deployment}: the access of {} changes", change.resource), lines)
}

/// Terraform's own diff shows nothing of an update that only repairs.
pub fn of_drift(deployment: &str, steps: &[PlannedStep]) -> Diagnostic {
    let lines = steps.iter().map(|step| format!("{}: {}, because {}", step.resource, step.summary, step.reason));
    diagnostic(WARNING, &format!("{deployment}: the account differs from the spec"), at_most(lines))
}

fn at_most(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = lines.len().checked_sub(MOST_LINES).filter(|more| *more > 0);
    lines.take(MOST_LINES).chain(more.map(|more| format!("and {more} more"))).collect()
}
