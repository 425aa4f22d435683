//! Progress bars on standard error. They appear only on a terminal, and only once work proves long.

use std::io::Read;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_millis(400);
const REDRAW: Duration = Duration::from_millis(100);

static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Runs `print` with the bars out of its way.
pub fn suspend<T>(print: impl FnOnce() -> T) -> T {
    SCREEN.suspend(print)
}

/// A bar that is erased when dropped.
pub struct Progress {
    bar: ProgressBar,
    /// The thread that draws; it ends when the sender is dropped.
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// Does work that has nothing to count.
    pub fn during<T>(label: &'static str, work: impl FnOnce() -> T) -> T {
        let _spinner = Self::start(label, None, "{spinner} {msg} ({elapsed})");
        work()
    }

    /// For work counted with [`set_rows`](Self::set_rows).
    pub fn rows(label: &'static str) -> Self {
        Self::start(label, None, "{spinner} {msg}: {human_pos} rows ({elapsed})")
    }

    /// For work counted with [`track`](Self::track).
    pub fn bytes(label: &'static str, total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => "{msg} {wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
            None => "{spinner} {msg}: {bytes}, {bytes_per_sec}",
        };
        Self::start(label, total, template)
    }

    pub fn set_rows(&self, rows: u64) {
        // An update reads the clock, which costs more than scanning a row.
        if rows.is_multiple_of(1024) {
            self.bar.set_position(rows);
        }
    }

    /// Counts the bytes read from `reader`.
    pub fn track<R: Read>(&self, reader: R) -> impl Read + use<R> {
        self.bar.wrap_read(reader)
    }

    fn start(label: &'static str, total: Option<u64>, template: &'static str) -> Self {
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(ProgressStyle::with_template(template).expect("the templates above are valid"))
            .with_message(label);
        let painter = if SCREEN.is_hidden() { None } else { paint(bar.clone()) };
        Self { bar, painter }
    }
}

/// Starts drawing `bar` after the delay. If no thread is to be had, the work goes on without a bar.
fn paint(bar: ProgressBar) -> Option<(Sender<()>, JoinHandle<()>)> {
    let (stop, stopped) = mpsc::channel();
    let thread = thread::Builder::new().name("progress".to_owned()).spawn(move || {
        let running_after = |wait: Duration| stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
        if running_after(DELAY) {
            let bar = SCREEN.add(bar);
            while running_after(REDRAW) {
                bar.tick();
            }
            bar.finish_and_clear();
        }
    });
    Some((stop, thread.ok()?))
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.painter.take() {
            drop(stop);
            // Once joined, nothing draws over what is printed next.
            let _ = thread.join();
        }
    }
}
