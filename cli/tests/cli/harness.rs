//! A scripted API, and the binary run against it on pipes or on a terminal.

use std::{
    collections::{HashMap, VecDeque},
    fs::File,
    io::{Read, Write},
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use axum::{
    body::Bytes,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use nix::{
    pty::{Winsize, openpty},
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tokio::runtime::Runtime;

/// Only turns a hang into a failure.
const HANG: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET /v1/info`.
    pub route: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: String,
}

#[derive(Default)]
struct Script {
    answers: HashMap<String, VecDeque<(u16, String)>>,
    seen: Vec<Request>,
}

pub struct World {
    pub url: String,
    script: Arc<Mutex<Script>>,
    server: Option<Runtime>,
    home: tempfile::TempDir,
}

impl World {
    pub fn new() -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let shared = script.clone();
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let mut script = shared.lock().unwrap();
            let route = format!("{method} {}", uri.path());
            let (status, text) = match script.answers.get_mut(&route) {
                Some(answers) if answers.len() > 1 => answers.pop_front().unwrap(),
                Some(answers) => answers[0].clone(),
                None => (404, r#"{"message": "Not Found"}"#.to_owned()),
            };
            let (query, body) = (uri.query().unwrap_or_default().into(), String::from_utf8(body.into()).unwrap());
            script.seen.push(Request { route, query, headers, body });
            (StatusCode::from_u16(status).unwrap(), text)
        };
        let server = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        server.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            axum::serve(listener, axum::Router::new().fallback(answer)).await.unwrap();
        });
        let world = Self { url, script, server: Some(server), home: tempfile::tempdir().unwrap() };
        world.write("shop.yaml", crate::fixtures::SPEC);
        world
    }

    /// A route gives its answers in order, and then repeats the last.
    pub fn on(&self, route: &str, status: u16, body: impl ToString) -> &Self {
        self.script.lock().unwrap().answers.entry(route.into()).or_default().push_back((status, body.to_string()));
        self
    }

    pub fn seen(&self, route_prefix: &str) -> Vec<Request> {
        self.script.lock().unwrap().seen.iter().filter(|it| it.route.starts_with(route_prefix)).cloned().collect()
    }

    pub fn stop_serving(&mut self) {
        self.server = None;
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_settle"));
        command.args(arguments.split_whitespace()).current_dir(self.home.path()).env_clear().stdin(Stdio::null());
        command.env("HOME", self.home.path()).env("SETTLE_ENDPOINT", &self.url).env("AWS_ENDPOINT_URL", &self.url);
        command.envs([
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_REGION", "eu-west-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("TERM", "xterm"),
        ]);
        command
    }

    pub fn run(&self, arguments: &str) -> Ended {
        run(&mut self.command(arguments))
    }
}

pub fn run(command: &mut Command) -> Ended {
    Running::on_pipes(command).end()
}

/// The command, on pipes or on a terminal.
pub struct Running {
    child: Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
    keyboard: Option<File>,
}

impl Running {
    pub fn on_pipes(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = child.stderr.take().unwrap();
        Self::reading(child, stderr, None)
    }

    pub fn on_terminal(command: Command, columns: u16, rows: u16) -> Self {
        Self::with_terminal(command, columns, rows, false)
    }

    /// Stdout goes to the terminal too, so it ends up in `err`.
    pub fn all_on_terminal(command: Command, columns: u16, rows: u16) -> Self {
        Self::with_terminal(command, columns, rows, true)
    }

    fn with_terminal(mut command: Command, columns: u16, rows: u16, takes_stdout: bool) -> Self {
        let pty = openpty(&Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        // Unlike the originals, the copies are not inherited by the processes of other tests.
        let (master, slave) = (File::from(pty.master.try_clone().unwrap()), || pty.slave.try_clone().unwrap());
        let stdout = if takes_stdout { slave().into() } else { Stdio::piped() };
        let child = command.stdin(slave()).stderr(slave()).stdout(stdout).spawn().unwrap();
        Self::reading(child, master.try_clone().unwrap(), Some(master))
    }

    fn reading(child: Child, mut stream: impl Read + Send + 'static, keyboard: Option<File>) -> Self {
        let stderr = Arc::<Mutex<Vec<u8>>>::default();
        let sink = stderr.clone();
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = stream.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { child, stderr, reader, keyboard }
    }

    pub fn until_it_says(&self, text: &str) -> &Self {
        until(|| String::from_utf8_lossy(&self.stderr.lock().unwrap()).contains(text));
        self
    }

    pub fn type_line(&self, line: &str) {
        writeln!(self.keyboard.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn ctrl_c(&self) {
        kill(Pid::from_raw(self.child.id() as i32), Signal::SIGINT).unwrap();
    }

    pub fn end(self) -> Ended {
        let output = self.child.wait_with_output().unwrap();
        self.reader.join().unwrap();
        let err = String::from_utf8(self.stderr.lock().unwrap().clone()).unwrap();
        Ended { code: output.status.code().unwrap(), out: String::from_utf8(output.stdout).unwrap(), err }
    }
}

pub fn until(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < HANG, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

#[derive(Debug)]
pub struct Ended {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ended {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, code, "\n{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(self.out.contains(text), "no {text:?} in:\n{}", self.out);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.err.contains(text), "no {text:?} in:\n{}", self.err);
        self
    }

    /// Fails unless stdout is exactly one document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}
