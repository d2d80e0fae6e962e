//! What is wrong with a spec, each problem with the lines that it is about.

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError, MietteSpanContents, Report,
    Severity, SourceCode, SourceSpan, SpanContents,
};
use settle_core::api::Warning;
use settle_spec::{Place, Problem, is_unprintable};

use super::{
    escape::printable,
    sheet::{Sheet, Tone},
};
use crate::source::Source;

const PIPE_WIDTH: usize = 160;
/// The columns taken by the line number, the border and the ellipses of a cut line.
const GUTTER: usize = 12;

pub fn problems(sheet: &mut Sheet, problems: &[Problem], source: Option<&Source>) {
    excerpts(sheet, problems, source, Severity::Error);
    let spec = source.map_or("the spec", |source| &source.label);
    sheet.line(0, [Tone::Bad.of("error: "), Tone::Plain.of(format!("{spec} has {}", Problem::tally(problems)))]);
}

pub fn warnings_in_source(sheet: &mut Sheet, warnings: &[Warning], source: &Source) {
    let problems: Vec<_> = warnings.iter().map(Warning::to_problem).collect();
    excerpts(sheet, &problems, Some(source), Severity::Warning);
}

fn excerpts(sheet: &mut Sheet, problems: &[Problem], source: Option<&Source>, severity: Severity) {
    let width = sheet.screen.width.unwrap_or(PIPE_WIDTH);
    let theme = if sheet.screen.colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let handler = GraphicalReportHandler::new_themed(theme)
        .with_width(width)
        .with_wrap_lines(sheet.screen.width.is_some())
        .with_break_words(false)
        .with_word_separator(textwrap::WordSeparator::AsciiSpace)
        .with_word_splitter(textwrap::WordSplitter::NoHyphenation)
        .with_links(false);
    for problem in problems {
        let mut text = String::new();
        if handler.render_report(&mut text, report(problem, source, severity, width - GUTTER).as_ref()).is_err() {
            text = printable(&problem.to_string()).into_owned();
        }
        sheet.push(text.trim_matches('\n'));
        sheet.gap();
    }
}

fn report(problem: &Problem, source: Option<&Source>, severity: Severity, room: usize) -> Report {
    let source = source.and_then(|source| source.of_file(problem.file.as_ref()));
    let excerpt = source.zip(problem.place).and_then(|(source, place)| Excerpt::new(source, place, room));
    let mut heading = Problem { hint: None, ..problem.clone() };
    if excerpt.is_some() {
        (heading.place, heading.file) = (None, None);
    }
    let mut diagnostic = MietteDiagnostic::new(printable(&heading.to_string())).with_severity(severity);
    diagnostic.help = problem.hint.as_ref().map(|hint| printable(hint).into_owned());
    match excerpt {
        Some(excerpt) => {
            Report::new(diagnostic.with_label(LabeledSpan::underline(excerpt.span))).with_source_code(excerpt)
        }
        None => Report::new(diagnostic),
    }
}

/// A problem's line and the one above, made printable and cut to fit: a whole spec may be one line of JSON.
struct Excerpt {
    label: String,
    text: String,
    span: SourceSpan,
    /// Where `text` starts in the source, counted from 0.
    line: usize,
    /// Where the problem starts in its line, counted from 0.
    column: usize,
}

impl Excerpt {
    fn new(source: &Source, place: Place, room: usize) -> Option<Self> {
        let (head, tail) = source.text.split_at_checked(place.offset).filter(|_| !source.text.is_empty())?;
        let (earlier_lines, before) = head.split_at(head.rfind('\n').map_or(0, |newline| newline + 1));
        let line_above = earlier_lines.lines().next_back();
        // `before` and `rest` are the problem's line, split where the problem starts.
        let rest = tail.split('\n').next()?;

        let chars_before = before.chars().count();
        let fits = chars_before + rest.chars().count() <= room;
        let skipped = if fits { 0 } else { chars_before.saturating_sub(room / 2) };

        let mut text = line_above.map(|line| cut(line, 0, room) + "\n").unwrap_or_default();
        text += &cut(before, skipped, room);
        let rest_shown = cut(rest, 0, room - (chars_before - skipped));
        let underlined_chars = rest.char_indices().take_while(|(offset, _)| *offset < place.length).count();
        let underlined_bytes = rest_shown.chars().take(underlined_chars).map(char::len_utf8).sum();
        Some(Self {
            label: printable(&source.label).into_owned(),
            span: SourceSpan::new(text.len().into(), underlined_bytes),
            text: text + &rest_shown + "\n",
            line: place.line.saturating_sub(1 + usize::from(line_above.is_some())),
            column: place.column.saturating_sub(1),
        })
    }
}

/// Part of a line. An unprintable character is replaced and not escaped, so that the underline stays in place.
fn cut(line: &str, skip: usize, keep: usize) -> String {
    let mut characters = line.chars().skip(skip).map(|character| match character {
        '\t' => ' ',
        _ if is_unprintable(character) => char::REPLACEMENT_CHARACTER,
        _ => character,
    });
    let kept: String = characters.by_ref().take(keep).collect();
    format!("{}{kept}{}", if skip > 0 { "…" } else { "" }, if characters.next().is_some() { "…" } else { "" })
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        lines_before: usize,
        lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let local = self.text.read_span(span, lines_before, lines_after)?;
        Ok(Box::new(MietteSpanContents::new_named(
            self.label.clone(),
            local.data(),
            *local.span(),
            self.line + local.line(),
            self.column,
            local.line_count(),
        )))
    }
}
