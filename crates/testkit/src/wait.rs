//! Waiting for a state, rather than for a time.

use std::time::Duration;

/// Waits for `check` to give something. The deadline only keeps a broken test from hanging.
pub async fn eventually<T>(what: &str, check: impl AsyncFn() -> Option<T>) -> T {
    let started = std::time::Instant::now();
    while started.elapsed() < Duration::from_secs(120) {
        if let Some(found) = check().await {
            return found;
        }
        tokio::time::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(200)),
        )
        .await;
    }
    panic!("gave up waiting until {what}");
}

/// `eventually`, for a condition.
pub async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    eventually(what, async || holds().await.then_some(())).await
}
