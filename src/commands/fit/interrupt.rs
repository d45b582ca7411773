//! Ctrl-C as a wish to finish early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, process, thread};

use tokio::signal::ctrl_c;

/// The exit status by which shells report Ctrl-C.
const INTERRUPTED: i32 = 130;

/// Catches Ctrl-C from now on, and gives a test for whether it came. A second one ends the process.
pub(super) fn catch() -> io::Result<impl Fn() -> bool> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut first = Box::pin(ctrl_c());
    // The handler is installed when the future is first polled.
    let early = runtime.block_on(async { tokio::time::timeout(Duration::ZERO, &mut first).await });
    let pressed = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&pressed);
    thread::spawn(move || {
        runtime.block_on(async {
            if early.is_ok() || first.await.is_ok() {
                flag.store(true, Ordering::Relaxed);
            }
            if ctrl_c().await.is_ok() {
                process::exit(INTERRUPTED);
            }
        });
    });
    Ok(move || pressed.load(Ordering::Relaxed))
}
