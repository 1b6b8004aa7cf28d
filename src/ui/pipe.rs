//! Notices that the reader of stdout has ended, without waiting for the next write to fail.

/// Completes when stdout is a pipe that nobody reads any more, as after `| grep -m1`.
#[cfg(unix)]
pub async fn reader_gone() {
    use tokio::io::Interest;
    use tokio::io::unix::AsyncFd;

    // A regular file cannot be polled, and has no reader to lose.
    if let Ok(stdout) = AsyncFd::with_interest(std::io::stdout(), Interest::ERROR)
        && stdout.ready(Interest::ERROR).await.is_ok()
    {
        return;
    }
    std::future::pending().await
}

/// On Windows, only the next write shows it.
#[cfg(not(unix))]
pub async fn reader_gone() {
    std::future::pending().await
}
