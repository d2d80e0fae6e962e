//! Reads a state file, or the output of `terraform show -json`, into a list of resources.
//!
//! State holds secrets in clear. So attributes stay unread here, and no error quotes the input.

use std::borrow::Cow;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use crate::refusal::Refusal;

pub const MAX_STATE_BYTES: usize = 256 << 20;
const HOW_TO_GET_ONE: &str = "`terraform state pull` or `terraform show -json` prints what is needed";

/// One instance of a `resource` or `data` block.
pub struct Resource<'a> {
    pub address: String,
    /// Such as `module.web["a"]`. Empty at the root.
    pub module: String,
    pub kind: String,
    pub name: String,
    /// A number or a text, with `count` or `for_each`.
    pub index: Value,
    pub is_data: bool,
    pub is_deposed: bool,
    pub is_tainted: bool,
    pub attributes: Option<&'a RawValue>,
    pub sensitive: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct File<'a> {
    version: Option<Value>,
    format_version: Option<IgnoredAny>,
    lineage: Option<IgnoredAny>,
    modules: Option<IgnoredAny>,
    encrypted_data: Option<IgnoredAny>,
    #[serde(borrow)]
    resources: Option<Vec<Block<'a>>>,
    values: Option<Values<'a>>,
    /// In a plan.
    prior_state: Option<Box<File<'a>>>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(default)]
    module: String,
    mode: String,
    r#type: String,
    name: String,
    #[serde(borrow)]
    instances: Vec<Instance<'a>>,
}

/// Each field has one name in a state file, and its alias in `show -json`.
#[derive(Deserialize)]
struct Instance<'a> {
    #[serde(default, alias = "index")]
    index_key: Value,
    status: Option<String>,
    #[serde(default)]
    tainted: bool,
    #[serde(alias = "deposed_key")]
    deposed: Option<String>,
    #[serde(borrow, alias = "values")]
    attributes: Option<&'a RawValue>,
    #[serde(borrow, alias = "sensitive_values")]
    sensitive_attributes: Option<&'a RawValue>,
    /// These three are on the block in a state file.
    #[serde(default)]
    mode: String,
    #[serde(default)]
    r#type: String,
    #[serde(default)]
    name: String,
}

#[derive(Deserialize)]
struct Values<'a> {
    #[serde(borrow)]
    root_module: Module<'a>,
}

#[derive(Deserialize)]
struct Module<'a> {
    #[serde(default)]
    address: String,
    #[serde(default, borrow)]
    resources: Vec<Instance<'a>>,
    #[serde(default)]
    child_modules: Vec<Module<'a>>,
}

/// PowerShell writes a redirected `terraform show -json` in UTF-16, with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Refusal> {
    if bytes.len() > MAX_STATE_BYTES {
        let message = format!("it is larger than the limit of {} MiB", MAX_STATE_BYTES >> 20);
        return Err(Refusal::new(
            message,
            r#"keep only IAM's resources: jq '.resources |= map(select(.type | startswith("aws_iam_")))'"#,
        ));
    }
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(Refusal::new("it is a saved plan or another archive, and not state", HOW_TO_GET_ONE));
    }
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (.., true) => {
            Err(Refusal::new("it is not text in UTF-8 or UTF-16, and so not Terraform state", HOW_TO_GET_ONE))
        }
    }
}

pub fn resources(text: &str) -> Result<Vec<Resource<'_>>, Refusal> {
    let file: File<'_> = serde_json::from_str(text).map_err(|error| {
        let what = match () {
            () if error.is_eof() => "the JSON ends too early",
            () if error.is_data() => "the JSON has another shape",
            () => "it is not JSON",
        };
        let message =
            format!("this is not Terraform state: {what}, at line {}, column {}", error.line(), error.column());
        Refusal::new(message, HOW_TO_GET_ONE)
    })?;
    let is_state = file.lineage.is_some() || file.modules.is_some() || file.resources.is_some();
    let mut resources = Vec::new();
    match file.version.as_ref().and_then(Value::as_u64).filter(|_| is_state) {
        _ if file.encrypted_data.is_some() => {
            return Err(Refusal::new(
                "this state is encrypted",
                "`tofu show -json` prints it in clear; pipe that in, with - as the file",
            ));
        }
        Some(4) => {
            for Block { module, mode, r#type, name, instances } in file.resources.unwrap_or_default() {
                let named = |it| Instance { mode: mode.clone(), r#type: r#type.clone(), name: name.clone(), ..it };
                resources.extend(instances.into_iter().map(|instance| Resource::new(&module, named(instance))));
            }
        }
        Some(version) => {
            let message = format!("this state has version {version}, and only version 4 can be read");
            return Err(Refusal::new(message, "Terraform 0.12 and later write version 4, at their first apply"));
        }
        None if file.format_version.is_some() => {
            let values = file.values.or_else(|| file.prior_state?.values);
            let mut modules = Vec::from_iter(values.map(|values| values.root_module));
            while let Some(Module { address, resources: own, child_modules }) = modules.pop() {
                resources.extend(own.into_iter().map(|instance| Resource::new(&address, instance)));
                modules.extend(child_modules);
            }
        }
        None => return Err(Refusal::new("this is JSON, and not Terraform state", HOW_TO_GET_ONE)),
    }
    // The two forms list them in different orders, and must give the same spec.
    resources.sort_by(|one, other| one.address.cmp(&other.address));
    Ok(resources)
}

impl<'a> Resource<'a> {
    fn new(module: &str, instance: Instance<'a>) -> Self {
        let Instance { index_key: index, r#type: kind, name, .. } = instance;
        let is_data = instance.mode == "data";
        let parts = [module, if is_data { "data" } else { "" }, &kind, &name];
        let mut address = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
        if !index.is_null() {
            address += &format!("[{index}]").replace("${", "$${").replace("%{", "%%{");
        }
        if let Some(key) = &instance.deposed {
            address += &format!(" (deposed object {key})");
        }
        Self {
            address,
            module: module.into(),
            kind,
            name,
            index,
            is_data,
            is_deposed: instance.deposed.is_some(),
            is_tainted: instance.tainted || instance.status.as_deref() == Some("tainted"),
            attributes: instance.attributes,
            sensitive: instance.sensitive_attributes,
        }
    }

    /// The address of its block, without the keys of `count` and `for_each`.
    pub fn block(&self) -> String {
        let (mut module, mut in_key, mut in_quotes, mut is_escaped) = (String::new(), false, false, false);
        for letter in self.module.chars() {
            match letter {
                _ if is_escaped => is_escaped = false,
                '\\' => is_escaped = true,
                '"' => in_quotes = !in_quotes,
                '[' | ']' if !in_quotes => in_key = letter == '[',
                _ if !in_key => module.push(letter),
                _ => {}
            }
        }
        format!("{module}{}{}.{}", if module.is_empty() { "" } else { "." }, self.kind, self.name)
    }

    /// Whether `address` is its own, its block's, or that of a module that it lies in.
    pub fn is_within(&self, address: &str) -> bool {
        let has_prefix =
            |own: &str| own.strip_prefix(address).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        has_prefix(&self.address) || (!self.is_data && has_prefix(&self.block()))
    }
}
