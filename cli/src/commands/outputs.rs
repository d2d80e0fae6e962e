//! `outputs`.

use serde_json::Value;
use settle_core::Kind;

use crate::{
    args::Target,
    client::{Call, Client, Reply},
    failure::{Exit, Failure, Outcome},
    output::Output,
    render::{self, printable},
};

pub async fn outputs(name: &str, path: Option<&str>, target: &Target, output: &Output) -> Outcome {
    let deployment: Reply<Value> = Client::connect(target).await?.send(&Call::get(&["deployments", name])).await?;
    let mut value = &deployment.view["outputs"];
    for part in path.into_iter().flat_map(|path| path.split('.')) {
        let child = value.get(part).or_else(|| value.get(part.parse::<usize>().ok()?));
        value = child.ok_or_else(|| unknown_output(name, path.unwrap_or_default(), value))?;
    }
    if output.json || value.is_object() {
        output.result(value, |sheet| render::outputs(sheet, value))?;
    } else {
        // A script reads this, so it is never wrapped.
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        output.verbatim(
            &items.iter().filter_map(Value::as_str).map(|text| format!("{}\n", printable(text))).collect::<String>(),
        )?;
    }
    Ok(Exit::Success)
}

/// `parent` is the value that the path led to before it went wrong.
fn unknown_output(name: &str, path: &str, parent: &Value) -> Failure {
    let known: Vec<_> = parent.as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
    let hint = match known.as_slice() {
        [] => format!("`settle outputs {name}` lists them"),
        known => format!("at that place there are: {}", known.join(", ")),
    };
    Failure::refused(Kind::Invalid.fault(format!("{name} has no output {path}")).hint(hint))
}
