//! Ctrl-C as a wish to finish early.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use anyhow::Result;
use tokio::signal::ctrl_c;

use crate::signals::interruption;

/// The exit status by which shells report Ctrl-C.
const INTERRUPTED: i32 = 130;

/// Catches Ctrl-C from now on, and gives a test for whether it came. A second one, or any other
/// signal to stop, ends the process.
pub(super) fn catch() -> Result<impl Fn() -> bool> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let any = runtime.block_on(async { interruption() })?;
    let mut first = Box::pin(ctrl_c());
    // It listens from when it is first polled.
    let early = runtime.block_on(async { tokio::time::timeout(Duration::ZERO, &mut first).await });
    let pressed = Arc::new(AtomicBool::new(false));
    let flag = Arc::clone(&pressed);
    thread::spawn(move || {
        runtime.block_on(async {
            any.await;
            let is_ctrl_c =
                early.is_ok() || tokio::time::timeout(Duration::ZERO, first).await.is_ok();
            if is_ctrl_c && let Ok(second) = interruption() {
                flag.store(true, Ordering::Relaxed);
                second.await;
            }
        });
        let _no_more_files = seffer_files::remove_temporaries();
        process::exit(INTERRUPTED);
    });
    Ok(move || pressed.load(Ordering::Relaxed))
}
