//! The host's routes: reading, files, forks, access and takedowns.

/// Runs each named test, which takes a [`site::Mode`], embedded and scaled out.
macro_rules! in_both_modes {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use $crate::hosting::site::Mode;

            #[tokio::test]
            async fn embedded() {
                super::$name(Mode::Embedded).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL and MinIO"]
            async fn scaled_out() {
                super::$name(Mode::ScaledOut).await;
            }
        }
    )*};
}

mod accounts;
mod collections;
mod costs;
mod files;
mod forks;
mod garbage;
mod habits;
mod imports;
mod matrix;
mod mirror_guard;
mod mirrors;
mod model;
mod packs;
mod pages;
mod programs;
mod reads;
mod restore;
pub mod samples;
pub mod site;
mod takedowns;
mod uploads;
