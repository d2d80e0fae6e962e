//! Reading a spec and checking it offline.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use settle_core::{Fault, Kind};
use settle_spec::{Account, Context, Spec, limits::MAX_SPEC_BYTES};

use crate::{args::SpecArgs, failure::Failure, source::Source};

/// The name under which a spec without one is checked. A request can supply the real name later.
pub const UNNAMED: &str = "_";

pub struct CheckedSpec {
    pub source: Source,
    pub vars: BTreeMap<String, String>,
    /// Holds placeholders for the built-in vars, so only `source` and `vars` may be sent.
    pub spec: Spec,
}

impl CheckedSpec {
    /// Whether the name looks as if it were built from `accountId`, `region` or `partition`.
    pub fn name_may_hold_placeholder(&self) -> bool {
        ["000000000000", "us-east-1", "aws"].iter().any(|placeholder| self.spec.name.contains(placeholder))
    }

    /// The name once the built-in vars have their values for `account`.
    pub fn name_in(&self, account: Account) -> Result<String, Failure> {
        let default_name = Some(self.spec.name.clone());
        let context = Context { account: Some(account), name: None, default_name, vars: self.vars.clone() };
        let spec = settle_spec::parse(self.source.text.as_bytes(), &context);
        spec.map(|spec| spec.name).map_err(|problems| Failure::refused(problems.into()).with_source(&self.source))
    }
}

pub fn check(args: &SpecArgs, default_name: Option<&str>) -> Result<CheckedSpec, Failure> {
    let label = if args.file == Path::new("-") { "stdin".into() } else { args.file.to_string_lossy() };
    let bytes = read(&args.file).map_err(|error| Failure::refused(unreadable(&label, &error)))?;
    let text = settle_spec::decode(&bytes).map_err(|problem| Failure::refused(vec![problem].into()))?;
    let source = Source { label: label.into(), text: text.into() };
    let context = Context {
        account: None,
        name: args.name.clone(),
        default_name: default_name.map(str::to_owned),
        vars: args.vars.iter().cloned().collect(),
    };
    let spec = settle_spec::parse(&bytes, &context)
        .map_err(|problems| Failure::refused(problems.into()).with_source(&source))?;
    Ok(CheckedSpec { source, vars: context.vars, spec })
}

/// Stops one byte past the limit, which is enough for `decode` to refuse it.
fn read(file: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> =
        if file == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    reader.take(MAX_SPEC_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn unreadable(label: &str, error: &io::Error) -> Fault {
    let fault = Kind::Invalid.fault(format!("cannot read {label}: {error}"));
    match error.kind() {
        io::ErrorKind::NotFound => fault.hint("check the path; `settle init` writes a starter spec"),
        io::ErrorKind::IsADirectory => fault.hint("name one YAML or JSON file"),
        _ => fault,
    }
}
