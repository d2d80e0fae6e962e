//! Lines of coloured text that fit the terminal and cannot control it.

use std::borrow::Cow;

use console::{Style, Term, measure_text_width, truncate_str};
use textwrap::{Options, WordSeparator, WordSplitter};

use super::escape::printable;

const MIN_WIDTH: usize = 20;
const COLUMN_GAP: usize = 2;

/// What one stream can show.
#[derive(Clone, Copy)]
pub struct Screen {
    pub colour: bool,
    /// `None` for a pipe or a file, where lines are never wrapped or cut.
    pub width: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Caution,
    Bad,
    Active,
    /// For what cannot be undone.
    Alarm,
}

#[derive(Clone)]
pub struct Span {
    tone: Tone,
    text: String,
}

impl Tone {
    pub fn of(self, text: impl Into<String>) -> Span {
        Span { tone: self, text: text.into() }
    }
}

impl Span {
    pub fn width(&self) -> usize {
        measure_text_width(&printable(&self.text))
    }

    /// Padded or cut to exactly `width` columns.
    pub fn fitted(&self, width: usize) -> Self {
        let text = printable(&self.text);
        let text = if self.width() > width { truncate_str(&text, width, "…") } else { Cow::from(&*text) };
        self.tone.of(format!("{text}{}", " ".repeat(width.saturating_sub(measure_text_width(&text)))))
    }
}

impl Screen {
    pub fn stdout() -> Self {
        Self::of(&Term::stdout(), console::colors_enabled())
    }

    pub fn stderr() -> Self {
        Self::of(&Term::stderr(), console::colors_enabled_stderr())
    }

    fn of(term: &Term, colour: bool) -> Self {
        let forbidden = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let width = term.size_checked().map(|(_, columns)| usize::from(columns).max(MIN_WIDTH));
        Self { colour: colour && !forbidden, width }
    }

    pub fn draw(self, draw: impl FnOnce(&mut Sheet)) -> String {
        let mut sheet = Sheet { screen: self, text: String::new() };
        draw(&mut sheet);
        sheet.text
    }

    pub fn paint(self, tone: Tone, text: &str) -> String {
        let style = Style::new().force_styling(self.colour && !text.is_empty());
        let style = match tone {
            Tone::Plain => style,
            Tone::Strong => style.bold(),
            Tone::Faint => style.dim(),
            Tone::Good => style.green(),
            Tone::Caution => style.yellow(),
            Tone::Bad => style.red(),
            Tone::Active => style.cyan(),
            Tone::Alarm => style.red().bold().reverse(),
        };
        style.apply_to(printable(text)).to_string()
    }
}

/// Text that is being laid out for a screen.
pub struct Sheet {
    pub screen: Screen,
    text: String,
}

impl Sheet {
    /// Wraps only between words, so that an ARN stays in one piece.
    pub fn line(&mut self, indent: usize, spans: impl IntoIterator<Item = Span>) {
        let text = self.join(spans);
        let first = " ".repeat(indent);
        let wrapped = match self.screen.width {
            Some(width) => {
                let hanging = " ".repeat(indent + 2);
                let options = Options::new(width)
                    .initial_indent(&first)
                    .subsequent_indent(&hanging)
                    .word_separator(WordSeparator::AsciiSpace)
                    .word_splitter(WordSplitter::NoHyphenation)
                    .break_words(false);
                textwrap::fill(&text, options)
            }
            None => first + &text,
        };
        self.push(wrapped.trim_end());
    }

    /// Takes exactly one row of the terminal.
    pub fn row(&mut self, spans: impl IntoIterator<Item = Span>) {
        let text = self.join(spans);
        let text = text.trim_end();
        match self.screen.width {
            Some(width) if measure_text_width(text) > width => self.push(&truncate_str(text, width, "…")),
            _ => self.push(text),
        }
    }

    /// A plain line for each item.
    pub fn list(&mut self, indent: usize, items: &[String]) {
        for item in items {
            self.line(indent, [Tone::Plain.of(item)]);
        }
    }

    /// Never wrapped, so that it can be pasted.
    pub fn command(&mut self, command: &str) {
        self.push(&format!("  {}", self.screen.paint(Tone::Strong, command)));
    }

    /// Aligned columns. The first row has the titles. On a narrow terminal the last columns are left out, and named.
    pub fn table(&mut self, rows: &[Vec<Span>]) {
        let columns = rows.first().map_or(0, Vec::len);
        let column_width = |column: usize| widest(rows.iter().map(|row| &row[column].text)) + COLUMN_GAP;
        let mut widths: Vec<_> = (0..columns).map(column_width).collect();
        let room = self.screen.width.map_or(usize::MAX, |width| width + COLUMN_GAP);
        while widths.len() > 2 && widths.iter().sum::<usize>() > room {
            widths.pop();
        }
        for row in rows {
            let cells = row.iter().zip(&widths);
            self.row(cells.flat_map(|(cell, width)| [cell.clone(), Tone::Plain.of(" ".repeat(width - cell.width()))]));
        }
        let left_out: Vec<_> = rows.iter().take(1).flatten().skip(widths.len()).map(|title| &*title.text).collect();
        if !left_out.is_empty() {
            self.line(0, [Tone::Faint.of(format!("Too narrow for {}; --json has everything.", left_out.join(", ")))]);
        }
    }

    /// Names and values, aligned if all of them fit that way.
    pub fn pairs(&mut self, indent: usize, pairs: &[(String, String)]) {
        let name_width = widest(pairs.iter().map(|(name, _)| name)) + COLUMN_GAP;
        let value_width = widest(pairs.iter().map(|(_, value)| value));
        let aligned = self.screen.width.is_none_or(|width| indent + name_width + value_width <= width);
        for (name, value) in pairs {
            let name =
                if aligned { Tone::Faint.of(name).fitted(name_width) } else { Tone::Faint.of(format!("{name}: ")) };
            self.line(indent, [name, Tone::Plain.of(value)]);
        }
    }

    /// How many rows what `draw` writes would take.
    pub fn rows_of(&self, draw: impl FnOnce(&mut Self)) -> usize {
        self.screen.draw(draw).lines().count()
    }

    /// One empty line between blocks, and none at the top.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Does not escape, so `line` must be printable already.
    pub(super) fn push(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }

    fn join(&self, spans: impl IntoIterator<Item = Span>) -> String {
        spans.into_iter().map(|span| self.screen.paint(span.tone, &span.text)).collect()
    }
}

/// How many columns the widest of the texts takes.
pub fn widest<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| measure_text_width(&printable(text))).max().unwrap_or_default()
}
