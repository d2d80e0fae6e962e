//! What an import wrote and left out, and what must be decided before its spec is applied.

use std::collections::BTreeMap;

use settle_import::{Import, Mode, terraform::REMOVED_FILE};
use settle_sandbox::shell_word;
use settle_spec::name_in_arn;

use super::{
    sheet::{Sheet, Tone},
    words::count,
};

/// For each list. `--json` has them whole.
const MOST_LINES: usize = 8;

pub fn import(sheet: &mut Sheet, import: &Import, imported: usize, spec: &str, mode: Mode) {
    sheet.line(0, [Tone::Good.of(format!("Wrote {spec}, for {}.", count(imported, "resource")))]);
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for skipped in &import.found.skipped {
        by_reason.entry(&skipped.reason).or_default().push(skipped.address.clone());
    }
    for (reason, addresses) in by_reason {
        section(sheet, Tone::Strong, format!("Skipped, because {reason}:"), &addresses);
    }
    for loss in &import.losses {
        let role = if mode == Mode::Copy {
            format!("the copy of {}", name_in_arn(&loss.role))
        } else {
            name_in_arn(&loss.role).into()
        };
        section(sheet, Tone::Bad, format!("The boundary would take this from {role}:"), &loss.loses);
        section(
            sheet,
            Tone::Caution,
            format!("It may take more from {role}. These were not checked, and a plan checks them:"),
            &loss.not_checked,
        );
    }
    if !import.parameters.is_empty() {
        sheet.gap();
        sheet.line(0, [Tone::Strong.of("The installation's parameters must list:")]);
    }
    for (parameter, entries) in &import.parameters {
        sheet.line(2, [Tone::Plain.of(*parameter)]);
        sheet.list(4, entries);
    }
    sheet.gap();
    if import.files.contains_key(REMOVED_FILE) {
        sheet.line(0, [Tone::Plain.of(format!("First make Terraform let go, as {REMOVED_FILE} says. Then run:"))]);
    } else {
        sheet.line(0, [Tone::Plain.of("Nothing has changed in AWS. To see what an apply would do, run:")]);
    }
    sheet.command(&format!("settle plan {}", shell_word(spec)));
}

fn section(sheet: &mut Sheet, tone: Tone, heading: String, items: &[String]) {
    if items.is_empty() {
        return;
    }
    sheet.gap();
    sheet.line(0, [tone.of(heading)]);
    sheet.list(2, &items[..items.len().min(MOST_LINES)]);
    if items.len() > MOST_LINES {
        sheet.line(2, [Tone::Faint.of(format!("and {} more; --json lists all", items.len() - MOST_LINES))]);
    }
}
