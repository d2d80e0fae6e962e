//! The file of targets: a list of maps of variables, in YAML, JSON or a spreadsheet's CSV.

use std::{collections::BTreeSet, path::Path};

use settle_core::Kind;

use crate::{
    check::{Overrides, read_source, refused},
    failure::Failure,
    source::Source,
};

const MAX_TARGETS: usize = 10_000;

#[derive(Debug)]
pub struct Row {
    /// Such as "accounts.csv, line 3".
    pub place: String,
    pub vars: Overrides,
}

pub fn read(file: &Path) -> Result<Vec<Row>, Failure> {
    let (source, bytes) = read_source(file, "check the path after --each")?;
    let is_table = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("csv") || it.eq_ignore_ascii_case("tsv"));
    let rows = if is_table {
        rows_of_table(&source)?
    } else {
        let maps = settle_spec::parse_var_maps(&bytes).map_err(|problems| refused(problems, &source))?;
        let row = |(number, values)| Row {
            place: format!("{}, item {number}", source.label),
            vars: Overrides { values, ..Overrides::default() },
        };
        (1..).zip(maps).map(row).collect()
    };
    match rows.len() {
        0 => Err(invalid(&source.label, "there are no targets", "list one for each deployment")),
        1..=MAX_TARGETS => Ok(rows),
        count => Err(invalid(
            &source.label,
            &format!("there are {count} targets; the limit is {MAX_TARGETS}"),
            "split the file",
        )),
    }
}

/// The first line names the variables. Lines and columns that are wholly empty are left out.
fn rows_of_table(source: &Source) -> Result<Vec<Row>, Failure> {
    // A spreadsheet's separator depends on its language. No variable's name holds one, so the first line shows which.
    let separator = source.text.bytes().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut lines = Vec::new();
    for record in builder.from_reader(source.text.as_bytes()).records() {
        let record = record.map_err(|error| invalid(&source.label, &error.to_string(), "save it again as CSV"))?;
        let place = format!("{}, line {}", source.label, record.position().map_or(0, |at| line_at(&source.text, at)));
        if record.iter().any(|cell| !cell.is_empty()) {
            lines.push((place, record));
        }
    }
    let Some(((heading, names), lines)) = lines.split_first() else { return Ok(Vec::new()) };
    let mut seen = BTreeSet::new();
    if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        return Err(invalid(heading, &format!("two columns are named {name:?}"), "give each variable one column"));
    }
    let row = |(place, cells): &(String, csv::StringRecord)| {
        let mut vars = Overrides::default();
        for column in 0..names.len().max(cells.len()) {
            match (names.get(column).unwrap_or_default(), cells.get(column)) {
                ("", None | Some("")) => {}
                ("", Some(_)) => {
                    let hint =
                        "name every column in the first line, and put quotes around a value that holds the separator";
                    return Err(invalid(place, &format!("column {} has a value and no name", column + 1), hint));
                }
                (name, None) => {
                    return Err(invalid(place, &format!("there is no value for {name:?}"), "fill in every column"));
                }
                (name, Some(value)) => drop(vars.assignments.insert(name.into(), value.into())),
            }
        }
        Ok(Row { place: place.clone(), vars })
    };
    lines.iter().map(row).collect()
}

/// The reader's position is where the record before ended, which is ahead of any empty lines.
fn line_at(text: &str, at: &csv::Position) -> u64 {
    let skipped = text.bytes().skip(at.byte() as usize).take_while(|byte| b"\r\n".contains(byte));
    at.line() + skipped.filter(|byte| *byte == b'\n').count() as u64
}

pub fn invalid(place: &str, message: &str, hint: &str) -> Failure {
    Failure::refused(Kind::Invalid.fault(format!("{place}: {message}")).hint(hint))
}
