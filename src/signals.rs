//! Handles the signals that end a command: INT, TERM, HUP and QUIT.
//!
//! | A command that | calls |
//! | --- | --- |
//! | shuts down gracefully, and is asynchronous | [`interruption`] |
//! | can finish early, and is not asynchronous | [`catch_ctrl_c`] |
//! | dies of the signal, but has temporary files | [`clean_up_before_dying`] |

#[cfg(unix)]
pub(crate) use unix::{catch_ctrl_c, clean_up_before_dying, interruption};
#[cfg(windows)]
pub(crate) use windows::{catch_ctrl_c, clean_up_before_dying, interruption};

/// The exit status by which shells report Ctrl-C.
const INTERRUPTED: i32 = 130;
const FAILURE: &str = "cannot handle signals";

#[cfg(unix)]
mod unix {
    use std::ffi::c_int;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::task::Poll;
    use std::{future, io, process, thread};

    use anyhow::{Context, Result};
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;
    use tokio::signal::unix::{SignalKind, signal};

    use super::{FAILURE, INTERRUPTED};

    /// Whether the command reacts to signals itself, and so must not die of them.
    static IS_HANDLED: AtomicBool = AtomicBool::new(false);

    /// Completes on the first signal. From this call on, no signal ends the process by itself.
    pub(crate) fn interruption() -> Result<impl Future<Output = ()>> {
        IS_HANDLED.store(true, Relaxed);
        let listen = |number| signal(SignalKind::from_raw(number)).context(FAILURE);
        // With a handler, a limit on file sizes fails the write instead of killing the process.
        drop(listen(SIGXFSZ)?);
        let mut signals: Vec<_> = stop_signals().map(listen).collect::<Result<_>>()?;
        Ok(future::poll_fn(move |context| {
            let has_arrived = signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
            if has_arrived { Poll::Ready(()) } else { Poll::Pending }
        }))
    }

    /// Returns a test for whether Ctrl-C has been pressed. A second Ctrl-C, or any of the other
    /// signals, ends the process.
    pub(crate) fn catch_ctrl_c() -> Result<impl Fn() -> bool> {
        static IS_PRESSED: AtomicBool = AtomicBool::new(false);
        IS_HANDLED.store(true, Relaxed);
        on_signals(stop_signals(), |number| {
            if number != SIGINT || IS_PRESSED.swap(true, Relaxed) {
                let _no_more_files = seffer_files::remove_temporaries();
                process::exit(INTERRUPTED);
            }
        })?;
        Ok(|| IS_PRESSED.load(Relaxed))
    }

    /// Call this before making a temporary file or folder that has a name.
    pub(crate) fn clean_up_before_dying() -> Result<()> {
        static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
        if IS_INSTALLED.swap(true, Relaxed) {
            return Ok(());
        }
        on_signals(stop_signals().filter(|number| !is_ignored(*number)), |number| {
            if !IS_HANDLED.load(Relaxed) {
                let _no_more_files = seffer_files::remove_temporaries();
                let _ = emulate_default_handler(number);
            }
        })
    }

    /// Calls `handle` on another thread for each signal. XFSZ is caught as in [`interruption`].
    fn on_signals(numbers: impl Iterator<Item = c_int>, handle: fn(c_int)) -> Result<()> {
        let mut signals = Signals::new(numbers.chain([SIGXFSZ])).context(FAILURE)?;
        thread::spawn(move || signals.forever().filter(|n| *n != SIGXFSZ).for_each(handle));
        Ok(())
    }

    /// INT counts even if it is ignored: shells start background jobs so, and scripts still send it.
    fn stop_signals() -> impl Iterator<Item = c_int> {
        let optional = [SIGHUP, SIGQUIT].into_iter().filter(|number| !is_ignored(*number));
        [SIGINT, SIGTERM].into_iter().chain(optional)
    }

    /// Whether the process was told to ignore a signal, as `nohup` does with HUP.
    fn is_ignored(number: c_int) -> bool {
        if !cfg!(target_os = "linux") {
            // Safe code cannot ask for that here, but `nohup` also takes the terminal away.
            return number == SIGHUP && !io::IsTerminal::is_terminal(&io::stderr());
        }
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
        mask & (1 << (number - 1)) != 0
    }
}

#[cfg(windows)]
mod windows {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use anyhow::{Context, Result};
    use signal_hook::{consts::SIGINT, flag};

    use super::{FAILURE, INTERRUPTED};

    pub(crate) fn interruption() -> Result<impl Future<Output = ()>> {
        let mut ctrl_c = tokio::signal::windows::ctrl_c().context(FAILURE)?;
        Ok(async move { ctrl_c.recv().await.unwrap_or_default() })
    }

    pub(crate) fn catch_ctrl_c() -> Result<impl Fn() -> bool> {
        static IS_PRESSED: AtomicBool = AtomicBool::new(false);
        flag::register_conditional_shutdown(SIGINT, INTERRUPTED, &IS_PRESSED).context(FAILURE)?;
        flag::register(SIGINT, &IS_PRESSED).context(FAILURE)?;
        Ok(|| IS_PRESSED.load(Relaxed))
    }

    pub(crate) fn clean_up_before_dying() -> Result<()> {
        Ok(())
    }
}
