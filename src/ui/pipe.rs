//! Notices that the reader of stdout has ended, without waiting for the next write to fail.

/// Completes when stdout is a pipe that nobody reads any more, as after `| grep -m1`.
#[cfg(unix)]
pub async fn reader_gone() {
    use std::os::fd::AsFd;

    use tokio::io::Interest;
    use tokio::net::unix::pipe::Sender;

    // The unchecked form leaves stdout blocking. A regular file cannot be polled, and has no reader to lose.
    let stdout = std::io::stdout().as_fd().try_clone_to_owned();
    if let Ok(pipe) = stdout.and_then(Sender::from_owned_fd_unchecked)
        && pipe.ready(Interest::ERROR).await.is_ok()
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
