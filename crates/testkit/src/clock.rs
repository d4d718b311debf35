//! A clock that moves only when a test moves it.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use underlay_catalog::{Clock, SystemClock};
use underlay_protocol::Timestamp;

pub struct ManualClock(Mutex<Timestamp>);

impl ManualClock {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(SystemClock.now())))
    }

    pub fn advance(&self, by: Duration) {
        let mut now = self.0.lock();
        *now = *now + by;
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Timestamp {
        *self.0.lock()
    }
}
