//! `settle import`: writes a spec for roles that exist, and changes nothing else.

mod account;

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use serde_json::json;
use settle_core::Kind;
use settle_import::{Import, Refusal, SPEC_FILE, terraform};

use crate::{
    args::{ImportArgs, ImportCommand, Target},
    failure::{Exit, Failure, Outcome},
    output::Output,
    render,
};

pub async fn import(command: ImportCommand, target: &Target, output: &Output) -> Outcome {
    let ((import, imported), args) = match command {
        ImportCommand::Terraform { file, select, args } => {
            let label = if file == Path::new("-") { "stdin".into() } else { file.to_string_lossy() };
            let state = read_state(&file)
                .map_err(|error| Failure::refused(Kind::Invalid.fault(format!("cannot read {label}: {error}"))))?;
            let imported = terraform::import(&state, &select, &args.name, args.mode());
            (imported.map_err(|refusal| refused(&format!("cannot import {label}"), refusal))?, args)
        }
        ImportCommand::Role { roles, args } => {
            let found = account::read(&roles, &args.name, target).await?;
            let import =
                Import::of(found, &args.name, args.mode()).map_err(|refusal| refused("cannot import", refusal))?;
            let imported = import.found.entities().map(|entity| entity.address.clone()).collect();
            ((import, imported), args)
        }
    };
    write_files(&import, &args)?;
    let spec = args.out.join(SPEC_FILE).to_string_lossy().into_owned();
    let result = json!({
        "spec": spec, "imported": imported, "skipped": import.found.skipped, "parameters": import.parameters, "boundary": import.losses,
    });
    output.result(&result, |sheet| render::import(sheet, &import, imported.len(), &spec, args.mode()))?;
    Ok(Exit::Success)
}

/// Stops one byte past the limit, which is enough to have it refused.
fn read_state(file: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> =
        if file == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    reader.take(terraform::MAX_STATE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn refused(context: &str, Refusal { message, hint }: Refusal) -> Failure {
    Failure::refused(Kind::Invalid.fault(format!("{context}: {message}")).hint(hint))
}

/// Writes nothing if any of the files exists, since somebody may have edited it.
fn write_files(import: &Import, args: &ImportArgs) -> Result<(), Failure> {
    let files = || import.files.iter().map(|(path, text)| (args.out.join(path), text));
    if let Some((path, _)) = files().find(|(path, _)| path.symlink_metadata().is_ok()) {
        let fault = Kind::Conflict.fault(format!("{} exists already", path.display()));
        return Err(Failure::refused(fault.hint("nothing was written; name another folder with --out")));
    }
    for (path, text) in files() {
        let written = fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| File::create_new(&path)?.write_all(text.as_bytes()));
        written.map_err(|error| {
            Failure::refused(Kind::Invalid.fault(format!("cannot write {}: {error}", path.display())))
        })?;
    }
    Ok(())
}
