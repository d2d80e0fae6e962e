//! A spec within the limits is read in little memory. Memory is measured for a whole process, so this test has its own.
#![cfg(target_os = "linux")]

use std::fs;

use settle_spec::{Context, limits::MAX_PROBLEMS, parse};

/// The most that this process has held so far.
fn peak_megabytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() / 1024
}

/// Puts `inner` below maps with long keys, which give all that is in it a path of about 2 KB or more.
fn below_long_keys(levels: usize, letter: &str, inner: &str) -> String {
    format!("{}{inner}{}", format!("{{\"{}\": ", letter.repeat(64)).repeat(levels), "}".repeat(levels))
}

#[test]
fn long_paths_are_not_kept_for_each_mistake_or_value() {
    let repeated_key = |letter, count| {
        format!(
            "x-a: {}",
            below_long_keys(29, letter, &format!("{{\n{}}}", " a: 1,\n".repeat(count))).replace("\n}", "\n }")
        )
    };
    let payload = below_long_keys(26, "k", &format!("[{}]", "1,".repeat(120_000)));
    let function =
        format!("{{functionName: f, role: 'arn:aws:iam::123456789012:role/r', check: {{payload: {payload}}}}}");
    let context = Context { default_name: Some("shop".into()), ..Context::default() };
    for (text, count, last) in [
        (format!("functions: {{f: {function}}}"), 1, "the payload is"),
        (repeated_key("k", 120_000), MAX_PROBLEMS + 1, "and 119899 more"),
        (repeated_key("\u{200b}", 20_000), MAX_PROBLEMS + 1, "and 19899 more"),
    ] {
        let problems = parse(text.as_bytes(), &context).unwrap_err();
        assert!(problems.len() == count && problems[count - 1].message.contains(last), "{:?}", problems.last());
        assert!(peak_megabytes() < 128, "{last}: {} MB", peak_megabytes());
    }
}
