//! Following a run until it ends: polls, Ctrl-C, and lost contact.

mod live_area;
mod progress;
mod target_board;

use std::{
    pin::pin,
    rc::Rc,
    time::{Duration, Instant},
};

use settle_client::{has_progressed, pause_before_poll};
use settle_core::{Kind, api::RunView};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};

use self::progress::Progress;
pub use self::target_board::TargetBoard;
use crate::{
    client::{Call, CallError, Cause, Client, Reply},
    failure::{Exit, Failure},
};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
/// Short, so that lost contact is reported soon.
const POLL_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_TIMEOUT: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long contact may stay lost before the command gives up.
const NETWORK_PATIENCE: Duration = Duration::from_secs(8);
const BUSY_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum OnInterrupt {
    /// Cancel the run. A second Ctrl-C detaches.
    Cancel,
    Detach,
}

pub struct Follower<'a> {
    client: &'a Client,
    interrupts: Signal,
    on_interrupt: OnInterrupt,
    /// The user asked to cancel, and the server has not answered that yet.
    cancel_pending: bool,
    lost_since: Option<Instant>,
    progress: Progress,
}

impl<'a> Follower<'a> {
    /// From here on, Ctrl-C does what `on_interrupt` says instead of ending the process.
    pub fn new(client: &'a Client, on_interrupt: OnInterrupt) -> Result<Self, Failure> {
        Self::with_progress(client, on_interrupt, Progress::new())
    }

    /// The run is shown as one line among others, and Ctrl-C cancels it.
    pub fn on_board(client: &'a Client, board: Rc<TargetBoard>, index: usize) -> Result<Self, Failure> {
        Self::with_progress(client, OnInterrupt::Cancel, Progress::OneOfMany { board, index })
    }

    fn with_progress(client: &'a Client, on_interrupt: OnInterrupt, progress: Progress) -> Result<Self, Failure> {
        Ok(Self {
            client,
            interrupts: catch_interrupts()?,
            on_interrupt,
            cancel_pending: false,
            lost_since: None,
            progress,
        })
    }

    /// A Ctrl-C during the request is remembered until there is a run to cancel.
    pub async fn submit(&mut self, deployment: &str, request: &Call) -> Result<Reply<RunView>, Failure> {
        let client = self.client;
        let reattach = client.follow_command(deployment, None);
        let mut answer = pin!(client.send(request));
        loop {
            tokio::select! {
                answer = &mut answer => return answer.map_err(|error| submit_failure(error, reattach)),
                _ = self.interrupts.recv() => self.handle_interrupt(&reattach)?,
            }
        }
    }

    pub fn was_interrupted(&self) -> bool {
        self.cancel_pending
    }

    /// Returns the run once it is over.
    pub async fn follow(mut self, mut run: Reply<RunView>) -> Result<Reply<RunView>, Failure> {
        let reattach = self.client.follow_command(&run.view.deployment, Some(&run.view.id));
        let began = Instant::now();
        let mut last_change = began;
        while !run.view.status.is_final() {
            self.progress.show(&run.view);
            let pause = pause_before_poll(&run.view, began.elapsed(), last_change.elapsed())
                .max(self.progress.shortest_pause());
            if let Some(newer) = self.poll(&run.view, pause, &reattach).await? {
                if has_progressed(&run.view, &newer.view) {
                    last_change = Instant::now();
                }
                run = newer;
            }
        }
        self.progress.finish(&run.view);
        Ok(run)
    }

    /// Reads the run, or sends the pending cancel. Gives `None` if there is no answer and the caller should poll again.
    async fn poll(
        &mut self,
        run: &RunView,
        pause: Duration,
        reattach: &str,
    ) -> Result<Option<Reply<RunView>>, Failure> {
        let client = self.client;
        let cancelling = self.cancel_pending;
        let call =
            if cancelling { Call::cancel(&run.deployment, &run.id) } else { Call::run(&run.deployment, &run.id) };
        let pause = match self.lost_since {
            Some(since) => RETRY_PAUSE + since.elapsed() / 8,
            None if cancelling => Duration::ZERO,
            None => pause,
        };
        let timeout = if cancelling || self.lost_since.is_some() { RETRY_TIMEOUT } else { POLL_TIMEOUT };
        let mut answer = pin!(async {
            sleep(pause).await;
            client.send_once(&call, timeout).await
        });
        let answer = loop {
            tokio::select! {
                answer = &mut answer => break answer,
                () = sleep(REDRAW_INTERVAL) => self.progress.show(run),
                _ = self.interrupts.recv() => return self.handle_interrupt(reattach).map(|()| None),
            }
        };
        match answer {
            Ok(newer) => {
                self.cancel_pending = false;
                if self.lost_since.is_some() {
                    self.lost_since = None;
                    self.progress.note("Contact is back.", None);
                }
                Ok(Some(newer))
            }
            Err(error) if cancelling && !error.is_transient() => {
                self.cancel_pending = false;
                self.progress.note(&format!("Not cancelled: {}. Ctrl-C detaches.", error.fault), None);
                Ok(None)
            }
            Err(error) => self.handle_poll_error(error, reattach).map(|()| None),
        }
    }

    fn handle_interrupt(&mut self, reattach: &str) -> Result<(), Failure> {
        if self.on_interrupt == OnInterrupt::Detach {
            let unsent = if self.cancel_pending { " before the cancel was confirmed" } else { "" };
            let fault = Kind::Cancelled.fault(format!("detached{unsent}"));
            return Err(Failure::new(Exit::Detached, fault).with_reattach(reattach.to_owned()));
        }
        self.on_interrupt = OnInterrupt::Detach;
        self.cancel_pending = true;
        self.progress.note("Cancelling, which rolls the run back. Ctrl-C again detaches.", None);
        Ok(())
    }

    /// Says at once that contact is lost, and gives up when it stays lost.
    fn handle_poll_error(&mut self, error: CallError, reattach: &str) -> Result<(), Failure> {
        let patience = if error.cause == Cause::Busy { BUSY_PATIENCE } else { NETWORK_PATIENCE };
        if !error.is_transient() || self.lost_since.is_some_and(|since| since.elapsed() > patience) {
            let mut fault = error.fault;
            if self.cancel_pending {
                fault.message += "; the cancel was not confirmed";
            }
            return Err(Failure::new(Exit::LostContact, fault).with_reattach(reattach.to_owned()));
        }
        if self.lost_since.is_none() {
            self.lost_since = Some(Instant::now());
            let note = format!("Lost contact ({}); trying again. The run goes on. To reattach:", error.fault);
            self.progress.note(&note, Some(reattach));
        }
        Ok(())
    }
}

pub fn catch_interrupts() -> Result<Signal, Failure> {
    signal(SignalKind::interrupt())
        .map_err(|error| Failure::failed(Kind::Internal.fault(format!("cannot catch Ctrl-C: {error}"))))
}

/// A request that may have been accepted must not be reported as one that changed nothing.
fn submit_failure(mut error: CallError, reattach: String) -> Failure {
    if !error.may_have_acted || error.cause == Cause::Refused {
        return error.into();
    }
    error.fault.message += "; the request may have been accepted";
    Failure::new(Exit::LostContact, error.fault).with_reattach(reattach)
}
