//! Follows `docs/tutorial.md` in one shell, as a reader would.
//!
//! An `sh` block must succeed. In a `console` block, each line that starts with `$ ` must print the lines below it,
//! where `...` stands for any lines. A `yaml` block must be a part of the file that was last linked before it.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink};

use regex_lite::{Regex, escape};
use settle_e2e::{Outcome, repository, settle_binary};
use tokio::process::Command;

/// The sandbox is to stop with the shell, however the test ends.
const PROLOGUE: &str = r#"exec 2>&1
settle() { if [ "$*" = "sandbox up" ]; then command settle "$@" --owner $$; else command settle "$@"; fi; }
"#;
/// Ends a command's output with its exit code, and leaves that in `$?`.
const SEPARATOR: &str = r#"
code=$?; printf '\037%s\036' $code; (exit $code)
"#;

fn page() -> String {
    fs::read_to_string(repository("docs/tutorial.md")).unwrap()
}

/// Each command, with its output if the page shows that.
fn commands(page: &str) -> Vec<(String, Option<String>)> {
    let mut commands = Vec::new();
    for block in Regex::new("(?s)```(sh|console)\n(.*?)```").unwrap().captures_iter(page) {
        if &block[1] == "sh" {
            commands.push((format!("set -e\n{}set +e", &block[2]), None));
            continue;
        }
        for exchange in Regex::new(r"(?m)^\$ ").unwrap().split(&block[2]).skip(1) {
            let (command, shown) = exchange.split_once('\n').unwrap();
            commands.push((command.to_owned(), Some(shown.to_owned())));
        }
    }
    commands
}

/// An output without what differs from run to run.
#[derive(Default)]
struct Output {
    /// All but the lines of progress, in order.
    text: String,
    /// How each step ended. Steps run in parallel, so they have no order.
    endings: BTreeMap<String, String>,
    /// The phases, which have no step, and the earlier states of steps. The command polls, so it can miss any of them.
    passing: Vec<(Option<String>, String)>,
}

impl Output {
    fn of(output: &str) -> Self {
        let masks = [
            (r"request [0-9a-f-]{36}", "request ID"),
            (r"\b([0-9a-f]{8}|[0-9a-f]{16}|[0-9a-f]{20})\b", "ID"),
            (r"Boundary-\w+", "Boundary-ID"),
            (r"(?m)^\[[^\]]+\] (apply \w+: run )", "$1"),
            (r"(succeeded in|failed after) \d[\d. a-z]*s\.", "$1 TIME."),
            (r"of [1-9]\d* invocations", "of SOME invocations"),
        ];
        let masked = masks.iter().fold(output.to_owned(), |text, (pattern, mask)| {
            Regex::new(pattern).unwrap().replace_all(&text, *mask).into_owned()
        });
        let progress = Regex::new(r"^\[[^\]]+\] (?:(\S+: .*?): )?(.*)$").unwrap();
        let mut output = Self::default();
        for line in masked.lines() {
            let Some(event) = progress.captures(line) else {
                output.text.extend([line, "\n"]);
                continue;
            };
            let state = event[2].to_owned();
            let Some(step) = event.get(1).map(|step| step.as_str().to_owned()) else {
                output.passing.push((None, state));
                continue;
            };
            if let Some(earlier) = output.endings.insert(step.clone(), state) {
                output.passing.push((Some(step), earlier));
            }
        }
        output
    }

    /// Whether a run that ended like this one can have gone through that state, in the product's own words.
    fn can_have_passed(&self, step: Option<&str>, state: &str) -> bool {
        let has_words = |file, words| fs::read_to_string(repository(file)).unwrap().contains(&format!("\"{words}\""));
        let rolled_back = self.endings.values().any(|ending| ending == "undone");
        match (step, state.split_once(": ")) {
            (Some(_), Some(("waiting", cause))) => has_words("shared/core/src/model/wait.rs", cause),
            (Some(step), _) if ["done", "undoing"].contains(&state) => self.endings[step] == "undone",
            (Some(_), _) => state == "waiting",
            (None, _) => match state {
                "rolling back" if !rolled_back => false,
                _ if state.starts_with("committed") && rolled_back => false,
                _ => has_words("cli/src/render/live.rs", state),
            },
        }
    }
}

fn compare(shown: &str, printed: &str) -> Result<(), String> {
    let (shown, printed) = (Output::of(shown), Output::of(printed));
    let lines = shown.text.lines().map(|line| match line.trim() {
        "..." => "(?:.*\n)+".to_owned(),
        _ => escape(line) + "\n",
    });
    if !Regex::new(&format!("^{}$", lines.collect::<String>())).unwrap().is_match(&printed.text) {
        return Err("the text differs".into());
    }
    if shown.endings != printed.endings {
        return Err("the steps differ, or how they end".into());
    }
    let impossible = shown.passing.iter().find(|(step, state)| !printed.can_have_passed(step.as_deref(), state));
    impossible.map_or(Ok(()), |event| Err(format!("this run cannot print {event:?}")))
}

#[tokio::test]
async fn the_commands_print_what_the_page_shows() {
    let commands = commands(&page());
    let scratch = tempfile::tempdir().unwrap();
    symlink(settle_binary().with_file_name(""), scratch.path().join("debug")).unwrap();
    let script: String = commands.iter().flat_map(|(command, _)| [command, SEPARATOR]).collect();
    let mut shell = Command::new("bash");
    shell.args(["-c", &format!("{PROLOGUE}{script}")]).current_dir(repository(""));
    shell.env("CARGO_TARGET_DIR", scratch.path()).env("SETTLE_SANDBOX_DIR", scratch.path().join("sandbox"));

    let session = Outcome::of(shell, b"").await.stdout;

    let mut outputs = session.split('\x1e');
    for (command, shown) in &commands {
        let output = outputs.next().and_then(|output| output.split_once('\x1f'));
        let (printed, code) = output.unwrap_or_else(|| panic!("the shell ended at\n{command}\nafter\n{session}"));
        match shown {
            None => assert_eq!(code, "0", "{command}\n{printed}"),
            Some(shown) => compare(shown, printed)
                .unwrap_or_else(|fault| panic!("$ {command}\n{fault}\n\nThe page:\n{shown}\nThe product:\n{printed}")),
        }
    }
}

#[test]
fn the_page_quotes_its_specs_as_they_are() {
    let page = page();
    for block in Regex::new("(?s)```yaml\n(.*?)```").unwrap().captures_iter(&page) {
        let (_, link) = page[..block.get(0).unwrap().start()].rsplit_once("](../").unwrap();
        let (file, _) = link.split_once(')').unwrap();
        assert!(fs::read_to_string(repository(file)).unwrap().contains(&block[1]), "{file} lacks\n{}", &block[1]);
    }
}

#[test]
fn the_comparison_forgives_timing_and_nothing_else() {
    let shown = "[ 0.1 s] queued\n\
        [ 0.6 s] roles.a: create role a-0123abcd: waiting: IAM still sees it in use\n\
        [ 0.9 s] roles.a: create role a-0123abcd: done\n\
        [ 1.0 s] roles.b: drain for 10 s: done\n\
        shop: apply succeeded in 1.0 s. Run 01a2c665149112540db8\n";
    let printed = "[12.0 s] roles.b: drain for 10 s: waiting\n\
        [22.0 s] roles.b: drain for 10 s: done\n\
        [31.5 s] roles.a: create role a-99999999: done\n\
        shop: apply succeeded in 31.5 s. Run 01a2c66589c42c180682\n";

    assert_eq!(compare(shown, printed), Ok(()));
    for (right, wrong) in [
        ("queued", "thinking"),
        ("queued", "rolling back"),
        ("still sees", "never sees"),
        ("waiting: IAM still sees it in use", "undoing"),
        ("10 s: done", "10 s: failed"),
        ("10 s", "20 s"),
        ("[ 1.0 s] roles.b: drain for 10 s: done\n", ""),
        ("shop: apply", "shop: destroy"),
    ] {
        assert!(compare(&shown.replace(right, wrong), printed).is_err(), "{wrong:?} passes for {right:?}");
    }
}
