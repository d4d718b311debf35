//! Reading the rest of a refused request.
//!
//! Closing a connection that still has unread bytes resets it, and the client sees a broken pipe in place of
//! the refusal.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::header::EXPECT,
    middleware::Next,
    response::Response,
};
use futures::{StreamExt, stream};
use parking_lot::Mutex;

const MAX_BYTES: usize = 128 << 20;
const MAX_TIME: Duration = Duration::from_secs(10);

pub async fn finish_reading(request: Request, next: Next) -> Response {
    if request.body().is_end_stream() {
        return next.run(request).await;
    }
    let (parts, body) = request.into_parts();
    // A client that waits to be asked for its body sends none until the first read.
    let is_coming = !parts.headers.contains_key(EXPECT);
    let shared = Arc::new(Mutex::new((body.into_data_stream().fuse(), is_coming)));
    let reader = || {
        let shared = shared.clone();
        stream::poll_fn(move |context| {
            let (body, is_coming) = &mut *shared.lock();
            *is_coming = true;
            body.poll_next_unpin(context)
        })
    };
    let response = next.run(Request::from_parts(parts, Body::from_stream(reader()))).await;
    if shared.lock().1 {
        let (mut rest, mut bytes) = (reader(), 0);
        let discard = async {
            while bytes < MAX_BYTES
                && let Some(Ok(piece)) = rest.next().await
            {
                bytes += piece.len();
            }
        };
        let _ = tokio::time::timeout(MAX_TIME, discard).await;
    }
    response
}
