//! A hash of a function's code and settings, apart from its role.
//!
//! It is taken of the JSON that Lambda sent. So it does not depend on the SDK's version, and a setting that Lambda
//! gains later counts even before the SDK knows of it.

use serde_json::Value;
use sha2::{Digest, Sha256};

/// What differs between two versions that run the same.
const IGNORED: [&str; 13] = [
    "Role",
    "Description",
    "FunctionArn",
    "RevisionId",
    "LastModified",
    "ConfigSha256",
    "RuntimeVersionConfig",
    "State",
    "StateReason",
    "StateReasonCode",
    "LastUpdateStatus",
    "LastUpdateStatusReason",
    "LastUpdateStatusReasonCode",
];

/// `function` is the `Configuration` in a reply to GetFunction.
pub(crate) fn fingerprint(mut function: Value) -> String {
    for name in IGNORED {
        clear(&mut function, &format!("/{name}"));
    }
    clear(&mut function, "/SnapStart/OptimizationStatus");
    // Variables that could not be decrypted are not known to equal those of any other version.
    if function["Environment"]["Error"].is_null() {
        clear(&mut function, "/Version");
    }
    if function["VpcConfig"]["SubnetIds"].as_array().is_none_or(Vec::is_empty) {
        clear(&mut function, "/VpcConfig");
    }
    for list in ["/VpcConfig/SubnetIds", "/VpcConfig/SecurityGroupIds"] {
        if let Some(Value::Array(ids)) = function.pointer_mut(list) {
            ids.sort_by_key(Value::to_string);
        }
    }
    drop_empty_fields(&mut function);
    function.sort_all_objects();
    hex::encode(Sha256::digest(function.to_string()))
}

fn clear(function: &mut Value, pointer: &str) {
    function.pointer_mut(pointer).map(Value::take);
}

/// Lambda sends a setting that is not in use as null, as empty, or not at all.
fn drop_empty_fields(value: &mut Value) {
    let Value::Object(fields) = value else { return };
    fields.values_mut().for_each(drop_empty_fields);
    fields.retain(|_, field| {
        !field.is_null()
            && !field.as_array().is_some_and(Vec::is_empty)
            && !field.as_object().is_some_and(|it| it.is_empty())
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(changes: Value) -> String {
        let mut function =
            json!({"Version": "3", "Role": "blue", "Timeout": 3, "Environment": {"Variables": {"STAGE": "dev"}}});
        function.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap());
        fingerprint(function)
    }

    #[test]
    fn its_value_is_pinned() {
        let text = r#"{"Environment":{"Variables":{"STAGE":"dev"}},"Timeout":3}"#;
        assert_eq!(with(json!({})), hex::encode(Sha256::digest(text)));
    }

    #[test]
    fn it_ignores_the_role_and_what_is_empty() {
        let same = json!({
            "Version": "$LATEST", "Role": "green", "Description": "release", "Layers": [], "KMSKeyArn": null,
            "VpcConfig": {"SubnetIds": [], "VpcId": ""},
        });
        assert_eq!(with(same), with(json!({})));
    }

    #[test]
    fn it_notices_code_variables_and_a_setting_that_the_sdk_does_not_know() {
        let variables = json!({"Environment": {"Variables": {"STAGE": "prod"}}});
        for changed in [variables, json!({"Timeout": 9}), json!({"CodeSha256": "new"}), json!({"NewSetting": true})] {
            assert_ne!(with(changed), with(json!({})));
        }
    }

    #[test]
    fn versions_whose_variables_cannot_be_read_never_count_as_equal() {
        let of = |version| with(json!({"Version": version, "Environment": {"Error": {"ErrorCode": "AccessDenied"}}}));
        assert_ne!(of("3"), of("$LATEST"));
    }
}
