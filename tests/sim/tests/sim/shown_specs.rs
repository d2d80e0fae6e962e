//! The spec that the API shows, when it is sent back.

use serde_json::json;
use settle_core::query;
use settle_spec::{Context, parse_value};

use crate::support::*;

#[test]
fn the_digest_shown_in_place_of_user_data_is_refused_as_user_data() {
    story(async |sim| {
        let script = "#!/bin/sh\necho hello\n";
        let first = apply(sim, &with(&fleet(), json!({"instances.web.userData": script}))).await;
        let shown = sim.probe(async |env| query::deployment(&env, NAME).await).unwrap().spec;
        let digest = shown["instances"]["web"]["userData"].as_str().unwrap();

        for text in [digest.to_owned(), format!("{digest}\necho more\n"), format!("#!/bin/sh\n  {digest}")] {
            let sent = with(&shown, json!({"instances.web.userData": text}));
            let problems = parse_value(&sent, &Context::default()).err().unwrap_or_default();
            assert_eq!(Vec::from_iter(problems.iter().map(|it| &it.path)), ["instances.web.userData"], "{text}");
            assert!(problems[0].to_string().contains("put the original text back"), "{}", problems[0]);
        }

        let second = apply(sim, &with(&shown, json!({"instances.web.userData": script}))).await;
        assert_eq!(second.outputs.instances["web"].ids, first.outputs.instances["web"].ids);
    });
}
