//! `account` and `region`.

use settle_spec::{Context, Inputs, Spec, parse, parse_value, parse_var_maps, render};

use crate::{assert_one_problem, assert_refused, online, problems, read};

const WHERE: &str = "tags: {at: {join: [{var: accountId}, ' ', {var: region}]}}\n";

fn with_vars(vars: &[(&str, &str)]) -> Context {
    Context { vars: vars.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(), ..online() }
}

#[test]
fn the_built_in_variables_follow_the_deployment() {
    assert_eq!(read(WHERE).tags["at"], "123456789012 eu-west-1");
    assert_eq!(read(format!("{WHERE}account: 022222222222")).tags["at"], "022222222222 eu-west-1");
    assert_eq!(read(format!("{WHERE}region: us-gov-west-1")).tags["at"], "123456789012 us-gov-west-1");
    let through_vars = "account: {var: a}\nvars: {a: '222222222222', here: {var: accountId}}\ntags: {at: {var: here}}";
    assert_eq!(read(through_vars).tags["at"], "222222222222");
}

#[test]
fn an_arn_must_be_of_the_deployments_account_and_region() {
    let spec = |arn: &str| {
        format!("account: '222222222222'\nregion: us-east-2\noptions: {{bake: {{time: 1m, alarms: ['{arn}']}}}}")
    };
    read(spec("arn:aws:cloudwatch:us-east-2:222222222222:alarm:errors"));
    assert_refused(
        &spec("arn:aws:cloudwatch:us-east-2:123456789012:alarm:errors"),
        "the deployment is in 222222222222",
    );
    assert_refused(&spec("arn:aws:cloudwatch:eu-west-1:222222222222:alarm:errors"), "the deployment is in us-east-2");
}

#[test]
fn a_built_in_variable_can_be_set_only_where_the_spec_takes_its_scope_from_it() {
    let text = format!("{WHERE}account: {{var: accountId}}\nregion: {{var: region}}\nvars: {{region: us-east-2}}");
    let context = with_vars(&[("accountId", "222222222222")]);
    let spec = parse(text.as_bytes(), &context).unwrap();
    assert_eq!(spec.tags["at"], "222222222222 us-east-2");

    let rendered = render(text.as_bytes(), &context, &Inputs::default()).unwrap();
    for document in [rendered, spec.to_document()] {
        let again = parse_value(&document, &online()).unwrap();
        assert_eq!(Spec { source: spec.source.clone(), ..again }, spec);
    }
    // A variable that was forgotten must not send the spec to the installation's own account.
    assert!(problems(&text)[0].message.contains("there is no variable"));
    assert_one_problem(&parse(WHERE.as_bytes(), &context).unwrap_err(), "write `account: {var: accountId}`");
    assert_refused("region: {join: [{var: region}]}", "cannot be built from `region`");
}

#[test]
fn what_a_spreadsheet_does_to_an_account_id_is_named() {
    assert_refused("account: 22222222222", "lost its leading zeros");
    assert_refused("account: 1234", "if it is 000000001234");
    for number in ["1.23E+11", "'1,23457E+11'", "2.22222222222e11"] {
        assert_refused(&format!("account: {number}"), "a spreadsheet turned it into a number");
    }
    for other in ["prod", "1111-2222-3333", "1111222233334"] {
        assert_refused(&format!("account: {other}"), "is not an account id");
    }
    assert_refused("region: Ireland", "is not a region");
    // A template that left the value out must not send the spec to the installation's own account.
    for blank in ["account: ''", "account:", "region: ''"] {
        assert_refused(blank, "has no value");
    }
}

#[test]
fn a_list_of_maps_keeps_leading_zeros_and_names_the_item_that_is_wrong() {
    let maps = parse_var_maps(b"- {id: 012345678901}\n- {id: b, more: [c]}").unwrap();
    assert_eq!(serde_json::json!(maps), serde_json::json!([{"id": "012345678901"}, {"id": "b", "more": ["c"]}]));
    assert_one_problem(&parse_var_maps(b"- {id: a}\n- {id: {x: y}}").unwrap_err(), "[1].id");
    assert_one_problem(&parse_var_maps(b"id,stage\n1,dev").unwrap_err(), "must end in .csv");
}
