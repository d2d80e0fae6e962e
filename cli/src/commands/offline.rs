//! The commands that need neither credentials nor a network.

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::Path,
};

use clap::CommandFactory;
use serde_json::json;
use settle_core::Kind;
use settle_sandbox::shell_word;
use settle_spec::STARTER;

use crate::{
    args::{Cli, SpecArgs},
    check::{UNNAMED, check},
    failure::{Exit, Failure, Outcome},
    output::Output,
    render::{self, Tone},
};

pub fn init(file: &Path, output: &Output) -> Outcome {
    if file == Path::new("-") {
        output.verbatim(&if output.json { render::json(&json!({"spec": STARTER})) } else { STARTER.to_owned() })?;
        return Ok(Exit::Success);
    }
    let label = file.to_string_lossy();
    let written = File::create_new(file).and_then(|mut file| file.write_all(STARTER.as_bytes()));
    if let Err(error) = written {
        return Err(Failure::refused(if error.kind() == ErrorKind::AlreadyExists {
            Kind::Conflict.fault(format!("{label} exists already")).hint("name another file: `settle init FILE`")
        } else {
            Kind::Invalid.fault(format!("cannot write {label}: {error}"))
        }));
    }
    output.result(&json!({"file": label}), |sheet| {
        sheet.line(0, [Tone::Plain.of(format!("Wrote {label}. Edit it, then run:"))]);
        sheet.command(&format!("settle plan {}", shell_word(&label)));
    })?;
    Ok(Exit::Success)
}

pub fn render(args: &SpecArgs, output: &Output) -> Outcome {
    output.verbatim(&render::json(&check(args, Some(UNNAMED))?.render(args.name.clone())?))?;
    Ok(Exit::Success)
}

pub fn schema(output: &Output) -> Outcome {
    output.verbatim(&render::json(&settle_spec::schema()))?;
    Ok(Exit::Success)
}

pub fn completions(shell: clap_complete::Shell, output: &Output) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "settle", &mut script);
    let script = String::from_utf8_lossy(&script);
    output.verbatim(&if output.json { render::json(&json!({"script": script})) } else { script.into_owned() })?;
    Ok(Exit::Success)
}
