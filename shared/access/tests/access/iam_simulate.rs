//! Compares the evaluator with iam-simulate, an independent one. `make test` installs it and sets `NODE_PATH`.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use rand::Rng;
use serde_json::{Map, Value, json};
use settle_access::Decision;

use crate::{
    IAM, document,
    generated::{Generator, Request, Role},
};

const REQUESTS_PER_ROLE: usize = 10;

/// `SETTLE_ACCESS_REQUESTS` sets how many.
#[test]
fn generated_requests_get_the_same_verdicts() {
    let count = std::env::var("SETTLE_ACCESS_REQUESTS").map_or(2000, |count| count.parse().unwrap());
    let mut generator = Generator::new(7);
    let roles: Vec<_> = (0..count / REQUESTS_PER_ROLE).map(|_| generator.role()).collect();
    let requests: Vec<_> = (0..count).map(|index| (index % roles.len(), generator.request())).collect();
    let (mut allowed, mut definite, mut open) = (0, 0, 0);
    for ((role, request), verdict) in requests.iter().zip(verdicts(&roles, &requests)) {
        let theirs = match verdict.as_str() {
            "Allowed" => Decision::Allowed,
            "ImplicitlyDenied" | "ExplicitlyDenied" => Decision::Denied,
            error => panic!("{error} for {request:?}"),
        };
        let permissions = roles[*role].permissions();
        let ours = |request: &Request| permissions.evaluate(request.action, request.resource, &request.context());
        assert_eq!(ours(request).decision, theirs, "{request:?}\n{:?}\n{}", ours(request), principal(&roles[*role]));
        allowed += usize::from(theirs == Decision::Allowed);

        // An answer that is definite with some keys unknown must hold for this filling-in of them.
        let mut partial = request.clone();
        partial.keys.retain(|_, _| generator.0.random_bool(0.5));
        match ours(&partial).decision {
            Decision::Depends => open += 1,
            decision => {
                assert_eq!(decision, theirs, "{partial:?} of {request:?}\n{}", principal(&roles[*role]));
                definite += 1;
            }
        }
    }
    println!("{count} requests: {allowed} allowed. With keys unknown: {definite} definite, {open} open.");
    assert!([allowed, count - allowed, definite, open].iter().all(|share| *share > count / 10));
}

fn principal(role: &Role) -> Value {
    let policies: Map<_, _> =
        role.policies.iter().enumerate().map(|(n, it)| (format!("p{n}"), document(it).0)).collect();
    json!({"arn": format!("{IAM}:role/app"), "policies": policies, "boundary": role.boundary.as_deref().map(document)})
}

fn verdicts(roles: &[Role], requests: &[(usize, Request)]) -> Vec<String> {
    let as_json = |(role, it): &(usize, Request)| json!({"principal": role, "action": it.action, "resource": it.resource, "context": it.context_json()});
    let (principals, requests) =
        (Value::from_iter(roles.iter().map(principal)), Vec::from_iter(requests.iter().map(as_json)));
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/tools/simulate.cjs"));
    let mut node = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("`make test` installs node");
    let input = json!({"principals": principals, "requests": requests}).to_string();
    node.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let verdicts: Vec<String> = serde_json::from_slice(&node.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(verdicts.len(), requests.len());
    verdicts
}
