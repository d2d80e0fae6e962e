//! The processor time that a sandbox's parts have used, from Linux's `/proc`.

use std::{fs, path::Path};

use settle_e2e::Sandbox;

/// Linux reports these times in hundredths of a second.
const TICKS_A_SECOND: f64 = 100.0;

#[derive(Clone, Copy, Default)]
pub struct ProcessorSeconds {
    pub functions: f64,
    /// The process that started the functions.
    pub emulator: f64,
}

impl ProcessorSeconds {
    pub fn of(sandbox: &Sandbox) -> Self {
        let directory = sandbox.state.functions_dir().canonicalize().expect("the functions' directory");
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
        let is_function =
            |process: &Path| fs::read_link(process.join("exe")).is_ok_and(|it| it.starts_with(&directory));
        let functions: Vec<_> =
            processes.filter(|it| is_function(it)).filter_map(|it| parent_and_seconds(&it)).collect();
        let emulator = functions.first().and_then(|(parent, _)| parent_and_seconds(&Path::new("/proc").join(parent)));
        Self {
            functions: functions.iter().map(|(_, seconds)| seconds).sum(),
            emulator: emulator.expect("a function that has run, and its parent").1,
        }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self { functions: self.functions - earlier.functions, emulator: self.emulator - earlier.emulator }
    }
}

fn parent_and_seconds(process: &Path) -> Option<(String, f64)> {
    let stat = fs::read_to_string(process.join("stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let ticks = |index: usize| fields.get(index)?.parse::<f64>().ok();
    Some((fields.get(1)?.to_string(), (ticks(11)? + ticks(12)?) / TICKS_A_SECOND))
}
