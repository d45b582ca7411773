//! The signals that end a command: INT, TERM, HUP and QUIT.
//!
//! A command that can stop in good order waits for an [`interruption`]. Any other dies of the
//! signal, once its temporary files are removed.

#[cfg(unix)]
pub(crate) use unix::{clean_up_before_dying, interruption};
#[cfg(windows)]
pub(crate) use windows::{clean_up_before_dying, interruption};

#[cfg(unix)]
mod unix {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::task::Poll;
    use std::{future, io, thread};

    use anyhow::{Context, Result};
    use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ, c_int};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;
    use tokio::signal::unix::{SignalKind, signal};

    const FAILURE: &str = "cannot handle signals";

    /// Whether the command stops by itself on a signal.
    static IS_AWAITED: AtomicBool = AtomicBool::new(false);

    /// Completes on the first signal. From this call on, no signal ends the process by itself.
    pub(crate) fn interruption() -> Result<impl Future<Output = ()>> {
        IS_AWAITED.store(true, Ordering::Relaxed);
        let listen = |number| signal(SignalKind::from_raw(number));
        // With a handler, a limit on file sizes fails a write, and does not kill the taps.
        drop(listen(SIGXFSZ).context(FAILURE)?);
        // Scripts stop a background job with INT, although their shell starts it with that ignored.
        let numbers = [SIGINT, SIGTERM].into_iter().chain(heeded(&[SIGHUP, SIGQUIT]));
        let mut signals = numbers.map(listen).collect::<io::Result<Vec<_>>>().context(FAILURE)?;
        Ok(future::poll_fn(move |context| {
            if signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        }))
    }

    /// Call this before making a temporary file or folder that has a name.
    pub(crate) fn clean_up_before_dying() -> Result<()> {
        static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
        if IS_INSTALLED.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let numbers = heeded(&[SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ]);
        let mut signals = Signals::new(numbers).context(FAILURE)?;
        thread::spawn(move || {
            for number in &mut signals {
                if number != SIGXFSZ && !IS_AWAITED.load(Ordering::Relaxed) {
                    let _no_more_files = seffer_files::remove_temporaries();
                    let _ = emulate_default_handler(number);
                }
            }
        });
        Ok(())
    }

    /// Leaves out the signals that the process was told to ignore, as by `nohup`.
    #[cfg(target_os = "linux")]
    fn heeded(numbers: &[c_int]) -> Vec<c_int> {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        let ignored = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0);
        numbers.iter().copied().filter(|number| ignored >> (number - 1) & 1 == 0).collect()
    }

    /// Safe code cannot ask what is ignored here, but `nohup` also takes the terminal away.
    #[cfg(not(target_os = "linux"))]
    fn heeded(numbers: &[c_int]) -> Vec<c_int> {
        let has_terminal = io::IsTerminal::is_terminal(&io::stderr());
        numbers.iter().copied().filter(|number| *number != SIGHUP || has_terminal).collect()
    }
}

#[cfg(windows)]
mod windows {
    use anyhow::{Context, Result};

    pub(crate) fn interruption() -> Result<impl Future<Output = ()>> {
        let mut interrupt = tokio::signal::windows::ctrl_c().context("cannot handle Ctrl-C")?;
        Ok(async move { interrupt.recv().await.unwrap_or_default() })
    }

    pub(crate) fn clean_up_before_dying() -> Result<()> {
        Ok(())
    }
}
