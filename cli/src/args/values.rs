//! Checks the values of arguments.

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

pub fn deployment_name(text: &str) -> Result<String, String> {
    if [".yaml", ".yml", ".json"].iter().any(|extension| text.ends_with(extension)) {
        return Err("this takes a deployment's name, not a file; `settle list` shows the names".into());
    }
    settle_spec::check_name(text).map(|()| text.to_owned()).map_err(|problem| problem.to_string())
}

pub fn run_id(text: &str) -> Result<String, &'static str> {
    let is_plausible = text.starts_with(|first: char| first.is_ascii_alphanumeric());
    if is_plausible { Ok(text.to_owned()) } else { Err("that is not a run's id; `settle runs NAME` shows them") }
}

pub fn idempotency_key(text: &str) -> Result<String, &'static str> {
    let fits_a_header = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    if fits_a_header { Ok(text.to_owned()) } else { Err("use printable ASCII without spaces") }
}

pub fn account_id(text: &str) -> Result<String, &'static str> {
    if settle_spec::is_account_id(text) { Ok(text.to_owned()) } else { Err("an account id has 12 digits") }
}
