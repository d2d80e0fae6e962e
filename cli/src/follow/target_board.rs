//! The progress of `--each`: a live line for each target on a terminal, and a line for each change elsewhere.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use settle_core::api::RunView;

use super::live_area::LiveArea;
use crate::{
    output::to_stderr,
    render::{self, Screen, TargetLine, TargetState},
};

/// All followers together stay well below the API's default of 200 requests a second.
const POLLS_PER_SECOND: u32 = 50;
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

pub struct TargetBoard {
    /// Between two polls of one run.
    pub shortest_pause: Duration,
    lines: RefCell<Vec<TargetLine>>,
    area: Option<LiveArea>,
    drawn_at: Cell<Option<Instant>>,
    last_note: RefCell<String>,
}

impl TargetBoard {
    pub fn new(names: Vec<String>, parallel: usize) -> Self {
        Self {
            shortest_pause: Duration::from_secs(parallel.min(names.len()) as u64) / POLLS_PER_SECOND,
            lines: RefCell::new(
                names.into_iter().map(|name| TargetLine { name, state: TargetState::Waiting }).collect(),
            ),
            area: LiveArea::open(),
            drawn_at: Cell::new(None),
            last_note: RefCell::default(),
        }
    }

    pub fn show_run(&self, index: usize, run: &RunView) {
        self.set(index, TargetState::Started(Box::new(run.clone())));
    }

    /// The request was refused, or its run was lost from sight.
    pub fn show_error(&self, index: usize) {
        self.set(index, TargetState::Error);
    }

    /// Every follower says the same of a Ctrl-C, and once is enough.
    pub fn note(&self, note: String) {
        if self.last_note.replace(note.clone()) != note {
            self.area.as_ref().map_or_else(|| to_stderr(&note), |area| area.print_above(&note));
        }
    }

    pub fn finish(&self) {
        if let Some(area) = &self.area {
            area.close(|sheet| render::target_lines(sheet, &self.lines.borrow(), usize::MAX));
        }
    }

    fn set(&self, index: usize, state: TargetState) {
        let lines = &mut *self.lines.borrow_mut();
        let has_changed = lines[index].state.activity() != state.activity();
        lines[index].state = state;
        match &self.area {
            Some(area) if has_changed || self.drawn_at.get().is_none_or(|at| at.elapsed() >= REDRAW_INTERVAL) => {
                area.show(|sheet, rows| render::target_lines(sheet, lines, rows));
                self.drawn_at.set(Some(Instant::now()));
            }
            None if has_changed => {
                to_stderr(&Screen::stderr().draw(|sheet| render::target_lines(sheet, &lines[index..=index], 1)))
            }
            Some(_) | None => {}
        }
    }
}
