//! `movedFrom`, `bake` and `retire: DURATION`.

use settle_spec::{Bake, Retire, Section};

use crate::{assert_refused, read};

#[test]
fn a_former_key_may_be_an_address_or_one_of_a_list() {
    let spec = read("roles: {web: {movedFrom: [roles.app, api, app], trust: ec2.amazonaws.com}}");
    assert_eq!(spec.moved[&Section::Roles.at("web")], ["api", "app"]);
    assert_eq!(read(spec.to_document().to_string()), spec);
}

#[test]
fn a_move_that_could_mean_two_things_is_refused() {
    for (a, b, words) in [
        ("a", "null", "the entry's own key"),
        ("b", "null", "roles.b is still in the spec"),
        ("c", "c", "roles.a is moved from \"c\" too"),
        ("policies.c", "null", "another section"),
        ("'not a key'", "null", "roles.a.movedFrom"),
    ] {
        let role = |from| format!("{{movedFrom: {from}, trust: ec2.amazonaws.com}}");
        assert_refused(&format!("roles: {{a: {}, b: {}}}", role(a), role(b)), words);
    }
}

#[test]
fn retire_takes_a_time_and_bake_takes_alarms_by_name_or_arn() {
    let arn = "arn:aws:cloudwatch:eu-west-1:123456789012:alarm:5xx: web";
    let spec = read(format!("options: {{retire: 30d, bake: {{time: 1h, alarms: [errors, '{arn}']}}}}"));
    assert_eq!((spec.options.retire, spec.options.retire_after), (Retire::Manual, Some(30 * 86_400)));
    assert_eq!(spec.options.bake, Some(Bake { time: 3600, alarms: vec!["errors".into(), "5xx: web".into()] }));
    assert_eq!(read(spec.to_document().to_string()), spec);
    for (options, words) in [
        ("retire: 31d", "outside the range"),
        ("retire: 0", "outside the range"),
        ("retire: manul", "did you mean"),
        ("bake: {time: 61m}", "outside the range"),
        ("bake: {alarms: errors}", "`time` is missing"),
        ("bake: 5m", "its fields are"),
        ("bake: {time: 5m, alarms: 'arn:aws:cloudwatch:us-east-1:123456789012:alarm:x'}", "is in \"us-east-1\""),
    ] {
        assert_refused(&format!("options: {{{options}}}"), words);
    }
}
