//! Servers as real processes, which are killed, paused and starved at chosen points of a push.

#![cfg(target_os = "linux")]

mod cluster;
mod demo;
mod disks;
mod drills;
mod embedded;
mod failover;
mod lifecycle;
mod process;
mod releases;
mod steering;
mod telemetry;
mod workload;
