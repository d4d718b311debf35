//! A store that counts its calls and bytes.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use underlay_store::{Backend, ByteStream, Error, ErrorKind, Listed, Result, Store, Tag};
use underlay_telemetry::METRICS;

struct Metered(Store);

pub(crate) fn metered(store: Store) -> Store {
    let direct = store.direct().cloned();
    Store::new(Metered(store)).with_direct(direct)
}

fn count_failure(error: &Error) {
    if error.kind != ErrorKind::Missing {
        METRICS.store_failures.inc();
    }
}

async fn timed<T>(operation: &str, call: impl Future<Output = Result<T>>) -> Result<T> {
    let _timer = METRICS.store_requests.with_label_values(&[operation]).start_timer();
    call.await.inspect_err(count_failure)
}

fn counter(direction: &str) -> impl Fn(&Bytes) + use<> {
    let counter = METRICS.store_bytes.with_label_values(&[direction]);
    move |bytes| counter.inc_by(bytes.len() as u64)
}

#[async_trait]
impl Backend for Metered {
    fn is_local(&self) -> bool {
        self.0.is_local()
    }

    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<ByteStream> {
        let stream = timed("read", self.0.read(key, range)).await?;
        Ok(stream.inspect_ok(counter("read")).inspect_err(count_failure).boxed())
    }

    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        counter("written")(&bytes);
        timed("write", self.0.put(key, bytes)).await
    }

    /// Its failures are not counted, since most are the stream's: an upload that broke off or had the wrong hash.
    async fn put_stream(&self, key: &str, stream: BoxStream<'_, Result<Bytes>>) -> Result<()> {
        let _timer = METRICS.store_requests.with_label_values(&["stream"]).start_timer();
        self.0.put_stream(key, stream.inspect_ok(counter("written")).boxed()).await
    }

    async fn get_tagged(&self, key: &str) -> Result<Option<(Bytes, Tag)>> {
        let found = timed("read", self.0.get_tagged(key)).await?;
        Ok(found.inspect(|(bytes, _)| counter("read")(bytes)))
    }

    async fn replace(&self, key: &str, bytes: Bytes, expected: Option<&Tag>) -> Result<bool> {
        counter("written")(&bytes);
        timed("write", self.0.replace(key, bytes, expected)).await
    }

    fn list(&self, prefix: &str) -> BoxStream<'static, Result<Listed>> {
        let timer = METRICS.store_requests.with_label_values(&["list"]).start_timer();
        let listing = self.0.list(prefix).inspect_err(move |error| {
            // The timer stops when the listing is dropped.
            let _ = &timer;
            count_failure(error);
        });
        listing.boxed()
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        timed("delete", self.0.delete(keys)).await
    }

    async fn delete_under(&self, prefix: &str) -> Result<()> {
        timed("delete", self.0.delete_under(prefix)).await
    }
}
