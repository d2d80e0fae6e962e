//! A plan as a pull request's comment. All that comes from a spec or from AWS stands in code blocks, where it can
//! neither link, mention, hide nor format anything.

use settle_core::api::PlanView;

use super::{
    access,
    fault::warnings,
    plan::{destructive_totals, steps_by_resource, totals},
    sheet::{Screen, Sheet},
};

/// GitHub refuses a comment of more than 65,536 characters. The blocks get this much, in bytes.
const ROOM: usize = 60_000;
const CUT: &str = "… cut here; `settle plan` shows all of it\n";

/// `name` is a deployment's, which has no character that could end a code span.
pub fn plan(name: &str, plan: &PlanView) -> String {
    let summary = if plan.steps.is_empty() { "No changes.".into() } else { totals(&plan.steps) };
    let mut text = format!("### Plan for `{name}`\n\n**{summary}**\n");
    let blocks = [
        (None, plain(|sheet| destructive_totals(sheet, 0, &plan.steps))),
        (None, plain(|sheet| access::changes(sheet, &plan.access))),
        (None, plain(|sheet| warnings(sheet, &plan.warnings))),
        (Some("Every step"), plain(|sheet| steps_by_resource(sheet, &plan.steps))),
    ];
    let blocks: Vec<_> = blocks.into_iter().filter(|(_, content)| !content.is_empty()).collect();
    for (index, (title, content)) in blocks.iter().enumerate() {
        let block = code_block(content, ROOM.saturating_sub(text.len()) / (blocks.len() - index));
        text += &match title {
            Some(title) => format!("\n<details><summary>{title}</summary>\n\n{block}\n</details>\n"),
            None => format!("\n{block}"),
        };
    }
    let digest: String = plan.digest.chars().filter(char::is_ascii_alphanumeric).collect();
    text + &format!("\nDigest: `{digest}`\n")
}

fn plain(draw: impl FnOnce(&mut Sheet)) -> String {
    Screen { colour: false, width: None }.draw(draw)
}

/// No line of the content can close the block, because its fence is longer than any run of backticks there.
fn code_block(content: &str, room: usize) -> String {
    let longest_run = |text: &str| text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (mut kept, mut backticks) = (String::new(), 2);
    for line in content.trim_matches('\n').lines() {
        if kept.len() + line.len() + 2 * backticks.max(longest_run(line)) > room {
            kept += CUT;
            break;
        }
        backticks = backticks.max(longest_run(line));
        kept += line;
        kept.push('\n');
    }
    let fence = "`".repeat(backticks + 1);
    format!("{fence}text\n{kept}{fence}\n")
}
