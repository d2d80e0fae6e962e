//! Which plans are alike: the same, apart from what tells one target from another.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::json;
use settle_core::api::PlanView;
use settle_spec::{VarValue, VarValues};

/// The suffixes of generated names, the ids of instances and statements, and the name of a member's boundary.
static GENERATED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"-[0-9a-f]{8}\b|[0-9a-f]{16,}|(policy/settle-(system|boundary)/[\w/+=,.@-]+)")
        .expect("it is a constant")
});

/// Equal for plans that are alike. A variable that is no part of the name may be a real difference, so it counts.
pub fn likeness(name: &str, vars: &VarValues, plan: &PlanView) -> String {
    let warnings: Vec<_> = plan.warnings.iter().map(|warning| (&warning.resource, &warning.message)).collect();
    let mut text = GENERATED.replace_all(&json!([plan.steps, plan.access, warnings]).to_string(), "#").into_owned();
    let parts_of_name = vars.values().filter_map(|value| match value {
        VarValue::Text(text) if name.contains(text.as_str()) => Some(text.as_str()),
        VarValue::Text(_) | VarValue::List(_) => None,
    });
    for own in [name, &plan.account, &plan.region].into_iter().chain(parts_of_name).filter(|own| !own.is_empty()) {
        // The installation's path is the same for all, even where its region is also the target's.
        let pattern = format!(r"(/settle/[\w-]+/[\w-]+/)|\b{}\b", regex_lite::escape(own));
        let replacement = |found: &Captures<'_>| found.get(1).map_or("#", |path| path.as_str()).to_owned();
        text = Regex::new(&pattern).expect("the text is escaped").replace_all(&text, replacement).into_owned();
    }
    text
}
