//! What is wrong with a spec, each problem with the lines that it is about.

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError, MietteSpanContents, Report,
    SourceCode, SourceSpan, SpanContents,
};
use settle_spec::{Place, Problem, is_unprintable};

use super::{
    escape::printable,
    sheet::{Sheet, Tone},
};
use crate::source::Source;

const PIPE_WIDTH: usize = 160;
/// The line number, its rule and the marks of a cut line.
const GUTTER: usize = 12;

pub fn problems(sheet: &mut Sheet, problems: &[Problem], source: Option<&Source>) {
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
        if handler.render_report(&mut text, report(problem, source, width - GUTTER).as_ref()).is_err() {
            text = printable(&problem.to_string()).into_owned();
        }
        sheet.push(text.trim_matches('\n'));
        sheet.gap();
    }
    let spec = source.map_or("the spec", |source| &source.label);
    sheet.line(0, [Tone::Bad.of("error: "), Tone::Plain.of(format!("{spec} has {}", Problem::tally(problems)))]);
}

fn report(problem: &Problem, source: Option<&Source>, room: usize) -> Report {
    let excerpt = source.zip(problem.place).and_then(|(source, place)| Excerpt::new(source, place, room));
    let heading = Problem { hint: None, place: problem.place.filter(|_| excerpt.is_none()), ..problem.clone() };
    let mut diagnostic = MietteDiagnostic::new(printable(&heading.to_string()));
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
    /// Of the first line of `text` and of the problem, from 0.
    line: usize,
    column: usize,
}

impl Excerpt {
    fn new(source: &Source, place: Place, room: usize) -> Option<Self> {
        let (head, tail) = source.text.split_at_checked(place.offset)?;
        let (above, before) = head.split_at(head.rfind('\n').map_or(0, |at| at + 1));
        let rest = tail.split('\n').next()?;

        let above = above.lines().next_back();
        let lead = before.chars().count();
        let fits = lead + rest.chars().count() <= room;
        let skipped = if fits { 0 } else { lead.saturating_sub(room / 2) };

        let mut text = above.map(|above| cut(above, 0, room) + "\n").unwrap_or_default();
        text += &cut(before, skipped, room);
        let start = text.len();
        let rest_shown = cut(rest, 0, room - (lead - skipped));
        let marked = rest.char_indices().take_while(|(at, _)| *at < place.length).count();
        let length = rest_shown.chars().take(marked).map(char::len_utf8).sum();
        Some(Self {
            label: printable(&source.label).into_owned(),
            text: text + &rest_shown + "\n",
            span: SourceSpan::new(start.into(), length),
            line: place.line.saturating_sub(1 + usize::from(above.is_some())),
            column: place.column.saturating_sub(1),
        })
    }
}

/// One character for each of the source's, so that the underline stays in place.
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
        let (label, line) = (self.label.clone(), self.line + local.line());
        Ok(Box::new(MietteSpanContents::new_named(
            label,
            local.data(),
            *local.span(),
            line,
            self.column,
            local.line_count(),
        )))
    }
}
