//! Makes the files from what was found, and checks them with the spec's own reader.

use std::collections::BTreeMap;

use settle_spec::{Context, Inputs, Problem, Spec, limits::MAX_RESOURCES};

use crate::{
    boundary::{self, Loss},
    found::Found,
    keys::Keys,
    mode::Mode,
    parameters,
    refusal::Refusal,
    spec_text::{self, SPEC_FILE},
};

pub struct Import {
    /// By path, relative to the spec.
    pub files: BTreeMap<String, String>,
    /// What is in the spec, and what is not.
    pub found: Found,
    /// What the installation's parameters must list.
    pub parameters: BTreeMap<&'static str, Vec<String>>,
    pub losses: Vec<Loss>,
}

impl Import {
    /// Whatever a spec cannot hold moves to `skipped`, with the reason that the spec's reader gives.
    pub fn of(mut found: Found, name: &str, mode: Mode) -> Result<Self, Refusal> {
        if mode == Mode::Copy {
            found.skip_attachments("a copy changes nothing on other roles, users and groups");
        }
        loop {
            found.skip_profiles_without_role();
            let account = found.account()?;
            if found.count() > MAX_RESOURCES {
                let message = format!("that is {} resources, and a deployment holds {MAX_RESOURCES}", found.count());
                return Err(Refusal::new(message, "import them in parts, each under a name of its own"));
            }
            let (keys, losses) = (Keys::of(&found), boundary::losses(&found, &account));
            let files = spec_text::files(&found, &keys, &losses, name, mode);
            let context = Context { account: Some(account.clone()), ..Context::default() };
            match read(&files, &context) {
                Ok(_) => {
                    return Ok(Self { parameters: parameters::needed(&found, &account, mode), files, found, losses });
                }
                Err(problems) => skip_refused(&mut found, &keys, &problems)?,
            }
        }
    }
}

fn read(files: &BTreeMap<String, String>, context: &Context) -> Result<Spec, Vec<Problem>> {
    let read_file =
        |path: &str| files.get(path).map(|text| text.as_bytes().to_vec()).ok_or_else(|| "no such file".to_owned());
    settle_spec::parse_with(
        files[SPEC_FILE].as_bytes(),
        context,
        &Inputs { read_file: Some(&read_file), ..Inputs::default() },
    )
}

fn skip_refused(found: &mut Found, keys: &Keys, problems: &[Problem]) -> Result<(), Refusal> {
    let before = found.count();
    for problem in problems {
        if let Some(arn) = keys.arn_at(&problem.path) {
            found.skip(arn, &format!("a spec cannot hold it: {}", problem.message));
        }
    }
    if found.count() < before {
        return Ok(());
    }
    Err(Refusal::new(format!("the spec would be refused: {}", problems[0]), "import less at a time"))
}
