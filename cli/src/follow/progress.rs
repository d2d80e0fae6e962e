//! A run's progress on stderr: a live board on a terminal, and plain lines elsewhere.

use std::{rc::Rc, time::Duration};

use settle_core::api::RunView;

use super::{live_area::LiveArea, target_board::TargetBoard};
use crate::{
    output::to_stderr,
    render::{self, Screen, Tone},
};

pub enum Progress {
    Live(LiveArea),
    Lines { shown: Option<Box<RunView>> },
    OneOfMany { board: Rc<TargetBoard>, index: usize },
}

impl Progress {
    pub fn new() -> Self {
        LiveArea::open().map_or(Self::Lines { shown: None }, Self::Live)
    }

    pub fn show(&mut self, run: &RunView) {
        match self {
            Self::Live(area) => area.show(|sheet, rows| render::board(sheet, run, rows)),
            Self::Lines { shown } if shown.as_deref() != Some(run) => {
                to_stderr(&Screen::stderr().draw(|sheet| render::changes_since(sheet, shown.as_deref(), run)));
                *shown = Some(Box::new(run.clone()));
            }
            Self::Lines { .. } => {}
            Self::OneOfMany { board, index } => board.show_run(*index, run),
        }
    }

    /// Prints a line above the board.
    pub fn note(&self, text: &str, command: Option<&str>) {
        let note = Screen::stderr().draw(|sheet| {
            sheet.line(0, [Tone::Caution.of(text)]);
            if let Some(command) = command {
                sheet.command(command);
            }
        });
        match self {
            Self::Live(area) => area.print_above(&note),
            Self::Lines { .. } => to_stderr(&note),
            Self::OneOfMany { board, .. } => board.note(note),
        }
    }

    pub fn shortest_pause(&self) -> Duration {
        if let Self::OneOfMany { board, .. } = self { board.shortest_pause } else { Duration::ZERO }
    }

    /// Leaves the last state on the screen, if anything was shown at all.
    pub fn finish(&mut self, run: &RunView) {
        match self {
            Self::Live(area) if !run.steps.is_empty() => area.close(|sheet| render::resources(sheet, run, usize::MAX)),
            Self::Lines { shown: Some(_) } | Self::OneOfMany { .. } => self.show(run),
            Self::Live(_) | Self::Lines { shown: None } => {}
        }
    }
}
