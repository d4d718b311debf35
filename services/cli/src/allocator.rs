//! The process's memory allocator.

use std::{thread, time::Duration};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TRIM_EVERY: Duration = Duration::from_secs(1);

/// Keeps giving freed memory back to the system. Left alone, mimalloc does so only while it is allocating, and
/// seconds late, so an idle server would stay at its peak and one operation's would add to the next's.
pub fn keep_trimming() {
    thread::spawn(|| {
        loop {
            thread::sleep(TRIM_EVERY);
            mimalloc::collect(true);
        }
    });
}
