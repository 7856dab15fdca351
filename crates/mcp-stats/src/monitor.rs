use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Error;

/// Receives progress from long computations, and can stop them. It is called from several threads.
///
/// ```
/// use std::sync::atomic::{AtomicBool, Ordering};
///
/// struct StopButton(AtomicBool);
///
/// impl mcp_stats::Monitor for StopButton {
///     fn is_cancelled(&self) -> bool {
///         self.0.load(Ordering::Relaxed)
///     }
/// }
/// # use mcp_stats::Monitor;
/// assert!(StopButton(true.into()).checkpoint("permutations", 1, 10).is_err());
/// ```
pub trait Monitor: Send + Sync {
    /// A stage has done `done` of its `total` steps.
    fn progress(&self, stage: &str, done: usize, total: usize) {
        let _ = (stage, done, total);
    }

    /// Whether to stop at the next checkpoint, with [`Error::Cancelled`].
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Reports progress, then fails if cancelled. This is what computations call.
    fn checkpoint(&self, stage: &str, done: usize, total: usize) -> Result<(), Error> {
        self.progress(stage, done, total);
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

/// Counts the steps of one stage, from any thread.
#[derive(Debug)]
pub struct Progress<'a> {
    monitor: &'a dyn Monitor,
    stage: &'a str,
    done: AtomicUsize,
    total: usize,
}

impl<'a> Progress<'a> {
    /// A stage of `total` steps.
    pub fn new(monitor: &'a dyn Monitor, stage: &'a str, total: usize) -> Self {
        Self { monitor, stage, done: AtomicUsize::new(0), total }
    }

    /// Reports that one more step begins, and fails if cancelled.
    pub fn step(&self) -> Result<(), Error> {
        self.advance(1)
    }

    /// The same for several steps.
    pub fn advance(&self, steps: usize) -> Result<(), Error> {
        self.monitor.checkpoint(
            self.stage,
            self.done.fetch_add(steps, Ordering::Relaxed),
            self.total,
        )
    }
}

/// A monitor that ignores progress and never cancels.
#[derive(Clone, Copy, Debug, Default)]
pub struct Silent;

impl Monitor for Silent {}

impl std::fmt::Debug for dyn Monitor + '_ {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Monitor")
    }
}
