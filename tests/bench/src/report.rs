//! Each figure beside its target, as a Markdown table.

use std::{cell::RefCell, fmt};

#[derive(Default)]
pub struct Report(RefCell<Vec<Row>>);

struct Row {
    measure: String,
    ours: String,
    peer: String,
    target: Option<(String, bool)>,
}

impl Report {
    /// A figure without a target.
    pub fn note(&self, measure: impl ToString, ours: impl ToString, peer: Option<String>) {
        self.add(measure, ours, peer, None);
    }

    pub fn check(&self, measure: impl ToString, ours: impl ToString, peer: Option<String>, target: &str, is_met: bool) {
        self.add(measure, ours, peer, Some((target.into(), is_met)));
    }

    fn add(&self, measure: impl ToString, ours: impl ToString, peer: Option<String>, target: Option<(String, bool)>) {
        let row = Row { measure: measure.to_string(), ours: ours.to_string(), peer: peer.unwrap_or_default(), target };
        eprintln!("{row}");
        self.0.borrow_mut().push(row);
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (target, verdict) = match &self.target {
            Some((target, is_met)) => (target.as_str(), if *is_met { "met" } else { "**missed**" }),
            None => ("", ""),
        };
        write!(f, "| {} | {} | {} | {target} | {verdict} |", self.measure, self.ours, self.peer)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.0.borrow();
        writeln!(f, "| Measure | `settle` | Terraform | Target | |\n|---|---|---|---|---|")?;
        rows.iter().try_for_each(|row| writeln!(f, "{row}"))?;
        let verdicts: Vec<_> = rows.iter().filter_map(|row| Some(row.target.as_ref()?.1)).collect();
        let met = verdicts.iter().filter(|is_met| **is_met).count();
        write!(f, "\n{met} of {} targets met. All figures come from an emulator, not from AWS.", verdicts.len())
    }
}
