//! Ctrl-C and SIGTERM. They end the run at once, unless something must first say what it leaves behind.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::SetOnce;

static DEFERRED: AtomicBool = AtomicBool::new(false);
static ARRIVED: SetOnce<()> = SetOnce::const_new();

/// Listens on a thread of its own, because the main one may be blocked on a prompt, a pipe or a file.
pub fn listen() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let entered = runtime.enter();
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        )
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (
        tokio::signal::windows::ctrl_c()?,
        tokio::signal::windows::ctrl_break()?,
    );
    drop(entered);
    std::thread::spawn(move || {
        loop {
            runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            });
            // A second one is never deferred.
            if !DEFERRED.load(Ordering::SeqCst) || ARRIVED.set(()).is_err() {
                std::process::exit(130);
            }
        }
    });
    Ok(())
}

/// From now on, the first interrupt only ends [`unless_interrupted`].
pub fn defer() {
    DEFERRED.store(true, Ordering::SeqCst);
}

/// `None` if an interrupt came before `work` was done.
pub async fn unless_interrupted<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        _ = ARRIVED.wait() => None,
        done = work => Some(done),
    }
}
