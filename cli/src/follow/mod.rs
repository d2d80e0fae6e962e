//! Staying with a run until it ends: polls, Ctrl-C, and lost contact.

mod pace;
mod progress;

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use settle_core::{Kind, api::RunView};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};

pub use self::pace::pause_before_poll;
use self::progress::Progress;
use crate::{
    client::{Call, CallError, Cause, Client, Reply},
    failure::{Exit, Failure},
};

const FRAME: Duration = Duration::from_millis(100);
/// Short, so that silence is reported soon. Repeats get longer.
const POLL_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const NETWORK_PATIENCE: Duration = Duration::from_secs(8);
const BUSY_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum OnInterrupt {
    /// And detach on the next one.
    Cancel,
    Detach,
}

/// Once this exists, Ctrl-C no longer ends the process.
pub struct Interrupts(Signal);

impl Interrupts {
    pub fn catch() -> Result<Self, Failure> {
        signal(SignalKind::interrupt())
            .map(Self)
            .map_err(|error| Failure::failed(Kind::Internal.fault(format!("cannot catch Ctrl-C: {error}"))))
    }
}

pub struct Follower<'a> {
    client: &'a Client,
    interrupts: Interrupts,
    on_interrupt: OnInterrupt,
    /// The user asked to cancel, and the server has not answered that yet.
    cancel_owed: bool,
    lost_since: Option<Instant>,
    progress: Progress,
}

impl<'a> Follower<'a> {
    pub fn new(client: &'a Client, interrupts: Interrupts, on_interrupt: OnInterrupt) -> Self {
        Self { client, interrupts, on_interrupt, cancel_owed: false, lost_since: None, progress: Progress::new() }
    }

    /// A Ctrl-C in here is kept until there is a run to cancel.
    pub async fn submit(&mut self, deployment: &str, request: &Call) -> Result<Reply<RunView>, Failure> {
        let client = self.client;
        let reattach = client.follow_command(deployment, None);
        let mut answer = pin!(client.send(request));
        loop {
            tokio::select! {
                answer = &mut answer => return answer.map_err(|error| in_doubt(error, reattach)),
                _ = self.interrupts.0.recv() => self.interrupted(&reattach)?,
            }
        }
    }

    pub fn was_interrupted(&self) -> bool {
        self.cancel_owed
    }

    /// Returns the run once it is over.
    pub async fn follow(mut self, mut run: Reply<RunView>) -> Result<Reply<RunView>, Failure> {
        let reattach = self.client.follow_command(&run.view.deployment, Some(&run.view.id));
        let began = Instant::now();
        let mut last_change = began;
        while !run.view.status.is_final() {
            self.progress.show(&run.view);
            let pause = pause_before_poll(&run.view, began.elapsed(), last_change.elapsed());
            if let Some(newer) = self.poll(&run.view, pause, &reattach).await? {
                if pace::has_moved(&run.view, &newer.view) {
                    last_change = Instant::now();
                }
                run = newer;
            }
        }
        self.progress.finish(&run.view);
        Ok(run)
    }

    /// One read of the run, or the cancel that is owed. `None` means: ask again.
    async fn poll(
        &mut self,
        run: &RunView,
        pause: Duration,
        reattach: &str,
    ) -> Result<Option<Reply<RunView>>, Failure> {
        let (client, cancelling) = (self.client, self.cancel_owed);
        let call =
            if cancelling { Call::cancel(&run.deployment, &run.id) } else { Call::run(&run.deployment, &run.id) };
        let (pause, timeout) = match self.lost_since {
            Some(since) => (RETRY_PAUSE + since.elapsed() / 8, RETRY_TIMEOUT),
            None if cancelling => (Duration::ZERO, RETRY_TIMEOUT),
            None => (pause, POLL_TIMEOUT),
        };
        let mut answer = pin!(async {
            sleep(pause).await;
            client.send_once(&call, timeout).await
        });
        let answer = loop {
            tokio::select! {
                answer = &mut answer => break answer,
                () = sleep(FRAME) => self.progress.show(run),
                _ = self.interrupts.0.recv() => return self.interrupted(reattach).map(|()| None),
            }
        };
        match answer {
            Ok(newer) => {
                self.cancel_owed = false;
                if self.lost_since.take().is_some() {
                    self.progress.note("Contact is back.", None);
                }
                Ok(Some(newer))
            }
            Err(error) if cancelling && !error.may_pass() => {
                self.cancel_owed = false;
                self.progress.note(&format!("Not cancelled: {}. Ctrl-C detaches.", error.fault), None);
                Ok(None)
            }
            Err(error) => self.bear(error, reattach).map(|()| None),
        }
    }

    fn interrupted(&mut self, reattach: &str) -> Result<(), Failure> {
        if self.on_interrupt == OnInterrupt::Detach {
            let unsent = if self.cancel_owed { " before the cancel was confirmed" } else { "" };
            let fault = Kind::Cancelled.fault(format!("detached{unsent}"));
            return Err(Failure::new(Exit::Detached, fault).reattach_with(reattach.to_owned()));
        }
        self.on_interrupt = OnInterrupt::Detach;
        self.cancel_owed = true;
        self.progress.note("Cancelling, which rolls the run back. Ctrl-C again detaches.", None);
        Ok(())
    }

    /// Says at once that contact is lost, and gives up when it stays lost.
    fn bear(&mut self, error: CallError, reattach: &str) -> Result<(), Failure> {
        let patience = if error.cause == Cause::Busy { BUSY_PATIENCE } else { NETWORK_PATIENCE };
        if !error.may_pass() || self.lost_since.is_some_and(|since| since.elapsed() > patience) {
            let mut fault = error.fault;
            if self.cancel_owed {
                fault.message += "; the cancel was not confirmed";
            }
            return Err(Failure::new(Exit::LostSight, fault).reattach_with(reattach.to_owned()));
        }
        if self.lost_since.is_none() {
            self.lost_since = Some(Instant::now());
            let note = format!("Lost contact ({}); trying again. The run goes on. To reattach:", error.fault);
            self.progress.note(&note, Some(reattach));
        }
        Ok(())
    }
}

/// A request that may have been accepted must not be reported as one that changed nothing.
fn in_doubt(mut error: CallError, reattach: String) -> Failure {
    if !error.may_have_landed || error.cause == Cause::Refused {
        return error.into();
    }
    error.fault.message += "; the request may have been accepted";
    Failure::new(Exit::LostSight, error.fault).reattach_with(reattach)
}
