//! The figures, as a Markdown table.

use std::{cell::RefCell, fmt};

#[derive(Default)]
pub struct Report(RefCell<Vec<String>>);

impl Report {
    pub fn note(&self, measure: impl fmt::Display, ours: impl fmt::Display, peer: Option<String>) {
        let row = format!("| {measure} | {ours} | {} |", peer.unwrap_or_default());
        eprintln!("{row}");
        self.0.borrow_mut().push(row);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "| Measure | `settle` | Terraform |\n|---|---|---|")?;
        self.0.borrow().iter().try_for_each(|row| writeln!(f, "{row}"))?;
        write!(f, "\nAll figures come from an emulator, not from AWS.")
    }
}

/// The median and the range of repeated measurements.
#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    least: f64,
    most: f64,
}

impl Spread {
    pub fn of(figures: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = figures.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        Self { median: sorted[sorted.len() / 2], least: sorted[0], most: sorted[sorted.len() - 1] }
    }

    pub fn in_seconds(self) -> String {
        format!("{:.1} s ({:.1}–{:.1})", self.median, self.least, self.most)
    }
}
