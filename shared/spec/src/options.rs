//! `options`: how a run behaves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    form::{Choice, Duration, Flag, objects},
    limits::{MAX_DEADLINE, MAX_DRAIN, Seconds},
    read::field::Field,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    pub deadline: Seconds,
    pub settle: Seconds,
    /// `None` is `auto`: the function's timeout.
    pub drain: Option<Seconds>,
    pub retire: Retire,
    pub allow_gap: bool,
    pub on_drift: OnDrift,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            deadline: 600,
            settle: 8,
            drain: None,
            retire: Retire::Auto,
            allow_gap: false,
            on_drift: OnDrift::Report,
            strict: false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Retire {
    #[default]
    Auto,
    Manual,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnDrift {
    #[default]
    Report,
    Repair,
    Ignore,
}

objects! {
    #[schemars(rename = "Options")]
    pub struct OptionsForm {
        /// A run that has not committed by then rolls back. Default 10m, at most 1h.
        deadline: Option<Duration>,
        /// The least age of a permission change before anything relies on it. Default 8s.
        settle: Option<Duration>,
        /// The wait before a function's old role goes. Default auto: the function's timeout.
        drain: Option<Duration>,
        /// auto (default) deletes what was replaced; manual keeps it until `settle retire`.
        retire: Option<Choice<Retire>>,
        /// Allow a change that cannot make before it breaks. Default false.
        allow_gap: Option<Flag>,
        /// What to do when AWS no longer matches the spec. Default report.
        on_drift: Option<Choice<OnDrift>>,
        /// Refuse a run that has findings, before any write. Default false.
        strict: Option<Flag>,
    }
}

pub(crate) fn read(field: &Field) -> Option<Options> {
    let options = field.object::<OptionsForm>()?;
    let default = Options::default();
    let time = |name, range, default| options.get(name).map_or(Some(default), |field| field.duration(range));
    let deadline = time("deadline", 1..=MAX_DEADLINE, default.deadline);
    let settle = time("settle", 0..=MAX_DEADLINE, default.settle);
    if let (Some(deadline), Some(settle)) = (deadline, settle)
        && settle >= deadline
    {
        options.get("settle").or_else(|| options.get("deadline"))?.report(
            format!("settle ({settle}s) must be less than deadline ({deadline}s), or no run could succeed"),
            "raise `deadline` or lower `settle`",
        );
    }
    let drain = options.get("drain").filter(|field| field.word().is_some_and(|word| word != "auto"));
    Some(Options {
        deadline: deadline.unwrap_or_default(),
        settle: settle.unwrap_or_default(),
        drain: drain.and_then(|field| field.duration(0..=MAX_DRAIN)),
        retire: options.optional("retire", Field::choice).unwrap_or_default(),
        allow_gap: options.flag("allowGap"),
        on_drift: options.optional("onDrift", Field::choice).unwrap_or_default(),
        strict: options.flag("strict"),
    })
}

pub(crate) fn write(options: &Options) -> Value {
    let mut fields = json!(options);
    fields["drain"] = options.drain.map_or(json!("auto"), Value::from);
    fields
}
