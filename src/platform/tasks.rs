//! One thread runs the loop and every task, so whatever may block goes through here.

use tokio::runtime::Handle;

/// Runs `work` on another thread.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down.
        Err(_) => std::future::pending().await,
    }
}

/// Runs work that both blocks and awaits on another thread. It runs to its end even if it is dropped.
pub async fn off_loop<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let runtime = Handle::current();
    blocking(move || runtime.block_on(work)).await
}

/// Never ends if there is no deadline.
pub async fn sleep_until_some(deadline: Option<tokio::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

/// Also returns whether the machine slept meanwhile, which only the wall clock shows on every system.
pub async fn noting_sleep<T>(work: impl Future<Output = T>) -> (T, bool) {
    const TICK: std::time::Duration = std::time::Duration::from_secs(1);
    let mut work = std::pin::pin!(work);
    let mut has_slept = false;
    loop {
        let start = std::time::SystemTime::now();
        let result = tokio::time::timeout(TICK, &mut work).await;
        has_slept |= start.elapsed().is_ok_and(|it| it > 3 * TICK);
        if let Ok(result) = result {
            return (result, has_slept);
        }
    }
}
