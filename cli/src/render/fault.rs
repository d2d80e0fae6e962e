//! Errors and warnings.

use settle_core::{Fault, api::Warning};

use super::{
    problems::problems,
    sheet::{Sheet, Tone},
    words::api_word,
};
use crate::{
    failure::{Exit, Failure},
    source::Source,
};

pub fn failure(sheet: &mut Sheet, failure: &Failure) {
    if failure.exit == Exit::Detached {
        sheet.line(0, [Tone::Caution.of(format!("settle {}.", failure.fault.message))]);
    } else {
        fault(sheet, &failure.fault, failure.source.as_ref());
    }
    if let Some(command) = &failure.reattach {
        sheet.line(0, [Tone::Plain.of("The run does not depend on this command. To reattach:")]);
        sheet.command(command);
    }
}

pub fn fault(sheet: &mut Sheet, fault: &Fault, source: Option<&Source>) {
    if !fault.problems.is_empty() {
        return problems(sheet, &fault.problems, source);
    }
    let mut lines = fault.message.lines();
    let resource = fault.resource.as_ref().map(|resource| format!("{resource}: ")).unwrap_or_default();
    let first = lines.next().map_or_else(|| api_word(fault.kind), str::to_owned);
    sheet.line(0, [Tone::Bad.of("error: "), Tone::Strong.of(resource), Tone::Plain.of(first)]);
    for line in lines {
        sheet.line(2, [Tone::Plain.of(line)]);
    }
    if let Some(code) = &fault.aws_code {
        let request = fault.aws_request_id.as_ref().map(|id| format!(", request {id}")).unwrap_or_default();
        sheet.line(2, [Tone::Faint.of(format!("AWS: {code}{request}"))]);
    }
    if let Some(hint) = &fault.hint {
        sheet.line(2, [Tone::Active.of("hint: "), Tone::Plain.of(hint)]);
    }
    if !fault.remaining.is_empty() {
        sheet.line(2, [Tone::Bad.of("Left in the account, until an apply or a destroy clears it:")]);
        sheet.list(4, &fault.remaining);
    }
}

pub fn warnings(sheet: &mut Sheet, warnings: &[Warning]) {
    for warning in warnings {
        let resource = if warning.resource.is_empty() { String::new() } else { format!("{}: ", warning.resource) };
        let file = warning.file.as_ref().map(|file| format!("{file}, ")).unwrap_or_default();
        let line = warning.place.map(|place| format!("{file}line {}: ", place.line)).unwrap_or_default();
        let code = Tone::Faint.of(warning.code.as_ref().map(|code| format!(" [{code}]")).unwrap_or_default());
        let message = Tone::Plain.of(line + &warning.message);
        sheet.line(0, [Tone::Caution.of("warning: "), Tone::Strong.of(resource), message, code]);
        if let Some(hint) = &warning.hint {
            sheet.line(2, [Tone::Active.of("hint: "), Tone::Plain.of(hint)]);
        }
    }
}
