//! Reading a spec, with its files and variables, and checking it offline.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde_json::Value;
use settle_core::{Fault, Kind};
use settle_spec::{Account, Context, Inputs, Problem, Spec, VarValues, limits::MAX_SPEC_BYTES};

use crate::{args::SpecArgs, failure::Failure, source::Source};

/// The name under which a spec without one is checked. A request can supply the real name later.
pub const UNNAMED: &str = "_";

pub struct CheckedSpec {
    pub source: Source,
    /// Those of `--var` and `--var-file` together.
    pub vars: VarValues,
    /// Holds placeholders for the built-in vars, so only the other fields may be sent.
    pub spec: Spec,
}

impl CheckedSpec {
    /// Whether the name looks as if it were built from `accountId`, `region` or `partition`.
    pub fn name_may_hold_placeholder(&self) -> bool {
        let Spec { name, source, .. } = &self.spec;
        name.contains("aws")
            || source.has_placeholders && ["000000000000", "us-east-1"].iter().any(|it| name.contains(it))
    }

    /// The name once the built-in vars have their values for `account`.
    pub fn name_in(&self, account: Account) -> Result<String, Failure> {
        Ok(self.read_again(Some(account), None, settle_spec::parse_with)?.name)
    }

    /// `name` is that of `--name`.
    pub fn render(&self, name: Option<String>) -> Result<Value, Failure> {
        self.read_again(None, name, settle_spec::render)
    }

    fn read_again<T>(
        &self,
        account: Option<Account>,
        name: Option<String>,
        read: impl FnOnce(&[u8], &Context, &Inputs) -> Result<T, Vec<Problem>>,
    ) -> Result<T, Failure> {
        let context = Context { account, name, default_name: Some(self.spec.name.clone()), vars: BTreeMap::new() };
        let read_file = |path: &str| {
            let file =
                self.source.included.get(path).ok_or("its path must not depend on accountId, region or partition")?;
            Ok(file.text.as_bytes().into())
        };
        let inputs = Inputs { vars: self.vars.clone(), read_file: Some(&read_file) };
        read(self.source.text.as_bytes(), &context, &inputs).map_err(|problems| refused(problems, &self.source))
    }
}

pub fn check(args: &SpecArgs, default_name: Option<&str>) -> Result<CheckedSpec, Failure> {
    SpecFiles::read(args)?.check(default_name, &Overrides::default())
}

/// The variables of one of `--each`'s targets. They outrank those from files.
#[derive(Debug, Default)]
pub struct Overrides {
    pub values: VarValues,
    /// As `--var` gives them: text, which is read as a list where the spec declares one.
    pub assignments: BTreeMap<String, String>,
}

/// A spec and its files of variables, read once.
pub struct SpecFiles<'a> {
    args: &'a SpecArgs,
    source: Source,
    bytes: Vec<u8>,
    vars: VarValues,
}

impl<'a> SpecFiles<'a> {
    pub fn read(args: &'a SpecArgs) -> Result<Self, Failure> {
        let (source, bytes) = read_source(&args.file, "check the path; `settle init` writes a starter spec")?;
        let mut vars = VarValues::new();
        for file in &args.var_files {
            let (source, bytes) = read_source(file, "check the path after --var-file")?;
            vars.extend(settle_spec::parse_vars(&bytes).map_err(|problems| refused(problems, &source))?);
        }
        Ok(Self { args, source, bytes, vars })
    }

    pub fn check(&self, default_name: Option<&str>, overrides: &Overrides) -> Result<CheckedSpec, Failure> {
        let (args, mut source) = (self.args, self.source.clone());
        let context = Context {
            account: None,
            name: args.name.clone(),
            default_name: default_name.map(str::to_owned),
            vars: args.vars.iter().cloned().chain(overrides.assignments.clone()).collect(),
        };
        let included = RefCell::new(BTreeMap::new());
        let read_file = |name: &str| {
            let path = args.file.with_file_name("").join(name);
            let bytes = File::open(&path).and_then(read_to_limit).map_err(|error| error.to_string())?;
            // The spec's reader reports a file that is not text.
            if let Ok(text) = settle_spec::decode(&bytes) {
                included.borrow_mut().insert(name.to_owned(), Source::new(&path.to_string_lossy(), &text));
            }
            Ok(bytes)
        };
        let vars = self.vars.clone().into_iter().chain(overrides.values.clone()).collect();
        let spec = settle_spec::parse_with(&self.bytes, &context, &Inputs { vars, read_file: Some(&read_file) });
        source.included = included.take().into();
        let spec = spec.map_err(|problems| refused(problems, &source))?;
        Ok(CheckedSpec { source, vars: spec.source.given_vars.clone(), spec })
    }
}

pub fn refused(problems: Vec<Problem>, source: &Source) -> Failure {
    Failure::refused(problems.into()).with_source(source)
}

/// `hint` is for a file that is not there.
pub fn read_source(file: &Path, hint: &str) -> Result<(Source, Vec<u8>), Failure> {
    let (label, bytes) = if file == Path::new("-") {
        ("stdin".into(), read_to_limit(io::stdin()))
    } else {
        (file.to_string_lossy(), File::open(file).and_then(read_to_limit))
    };
    let bytes = bytes.map_err(|error| Failure::refused(unreadable(&label, &error, hint)))?;
    let text = settle_spec::decode(&bytes).map_err(|problem| refused(vec![problem], &Source::new(&label, "")))?;
    Ok((Source::new(&label, &text), bytes))
}

/// Stops one byte past the limit, which is enough for `decode` to refuse it.
fn read_to_limit(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_SPEC_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn unreadable(label: &str, error: &io::Error, hint: &str) -> Fault {
    let fault = Kind::Invalid.fault(format!("cannot read {label}: {error}"));
    match error.kind() {
        io::ErrorKind::NotFound => fault.hint(hint),
        io::ErrorKind::IsADirectory => fault.hint("name one YAML or JSON file"),
        _ => fault,
    }
}
