//! Calls that block, made from async code.

/// Runs blocking work off the runtime's threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Runs a short call that blocks. Each takes a thread, with memory of its own, so a crowd of agents takes turns.
pub(crate) async fn blocking_briefly<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static TURNS: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(4);
    let _turn = TURNS.acquire().await;
    blocking(work).await
}
