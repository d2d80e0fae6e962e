//! `options`: how a run behaves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    arn::Arn,
    form::{Choice, Duration, Flag, Many, Text, alternatives, objects},
    limits::{MAX_ALARMS, MAX_BAKE, MAX_DEADLINE, MAX_DRAIN, MAX_RETIRE, Seconds},
    problem::quoted,
    read::{field::Field, names},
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
    /// With [`Retire::Manual`]: what is kept is retired by itself this much later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retire_after: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bake: Option<Bake>,
}

/// How long a run holds before its commit, and which CloudWatch alarms roll it back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bake {
    pub time: Seconds,
    pub alarms: Vec<String>,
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
            retire_after: None,
            bake: None,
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
        /// auto (default) deletes what was replaced; manual keeps it until `settle retire`; a time such as 6h keeps it that long, at most 30 days.
        retire: Option<RetireForm>,
        /// Hold before the commit and watch alarms. One that fires rolls the run back.
        bake: Option<BakeForm>,
        /// Allow a change that cannot make before it breaks. Default false.
        allow_gap: Option<Flag>,
        /// What to do when AWS no longer matches the spec. Default report.
        on_drift: Option<Choice<OnDrift>>,
        /// Refuse a run that has findings, before any write. Default false.
        strict: Option<Flag>,
    }

    #[schemars(rename = "Bake")]
    struct BakeForm {
        /// How long to watch, at most 1h. It does not count against `deadline`.
        time: Duration,
        /// Names of CloudWatch alarms, metric or composite, in the deployment's account and region.
        alarms: Option<Many<Text>>,
    }
}

alternatives! {
    #[schemars(inline)]
    enum RetireForm { Mode(Choice<Retire>), After(Duration) }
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
    let is_time =
        |field: &Field| field.word().is_some_and(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    let (retire, retire_after) = match options.get("retire") {
        Some(field) if is_time(&field) => (Some(Retire::Manual), field.duration(1..=MAX_RETIRE)),
        field => (field.and_then(|field| field.choice()), None),
    };
    Some(Options {
        deadline: deadline.unwrap_or_default(),
        settle: settle.unwrap_or_default(),
        drain: drain.and_then(|field| field.duration(0..=MAX_DRAIN)),
        retire: retire.unwrap_or_default(),
        retire_after,
        bake: options.optional("bake", bake),
        allow_gap: options.flag("allowGap"),
        on_drift: options.optional("onDrift", Field::choice).unwrap_or_default(),
        strict: options.flag("strict"),
    })
}

fn bake(field: &Field) -> Option<Bake> {
    let bake = field.object::<BakeForm>()?;
    let time = bake.required("time", "say how long to watch, as in `time: 5m`", |field| field.duration(1..=MAX_BAKE));
    let alarms = bake.set("alarms", alarm_name);
    if alarms.len() > MAX_ALARMS {
        let message = format!("this lists {} alarms; the limit is {MAX_ALARMS}", alarms.len());
        bake.get("alarms")?.report(message, "combine some in a composite alarm");
    }
    Some(Bake { time: time?, alarms })
}

fn alarm_name(field: &Field) -> Option<String> {
    let word = field.word()?;
    let mut name = word.as_str();
    if let Some(arn) = Arn::parse(&word).filter(|arn| arn.service == "cloudwatch") {
        names::check_account(field, arn.account)?;
        if let Some(ours) = field.reader.known_account().filter(|ours| ours.region != arn.region) {
            let message = format!("the alarm is in {}, but the deployment is in {}", quoted(arn.region), ours.region);
            return field.refuse(message, "only alarms of the deployment's own region can be watched");
        }
        name = arn.resource.strip_prefix("alarm:").unwrap_or_default();
    }
    if !(1..=255).contains(&name.chars().count()) || name.contains(char::is_control) {
        return field
            .refuse(format!("{} is not an alarm's name", quoted(&word)), "a name has 1 to 255 printable characters");
    }
    Some(name.into())
}

pub(crate) fn write(options: &Options) -> Value {
    let mut fields = json!(options);
    fields["drain"] = options.drain.map_or(json!("auto"), Value::from);
    if let Some(seconds) = fields.as_object_mut().and_then(|fields| fields.remove("retireAfter")) {
        fields["retire"] = seconds;
    }
    fields
}
