//! Mirrors, and how far behind they are.

use maud::{Markup, html};
use underlay_wire::{Mirror, MirrorState};

use crate::{
    format::{clip, count, duration},
    widgets::table,
};

fn row(mirror: &Mirror) -> Markup {
    html! {
        tr {
            th scope="row" { a href={ "/" (mirror.collection) } { (mirror.collection) } }
            td { @match mirror.state {
                MirrorState::Current => span.badge.good { "Current" },
                MirrorState::Copying => span.badge.busy { "Copying" },
                MirrorState::Failing => span.badge.bad { "Failing" },
            } }
            td.num {
                @if mirror.versions_behind > 0 {
                    (count(mirror.versions_behind, "version")) ", " (duration(mirror.lag_seconds * 1000))
                }
            }
            td.num.muted { (clip(&mirror.target.url, 60)) }
        }
        @if let Some(error) = &mirror.error { tr.remark { td.wraps.bad colspan="4" { p { (clip(error, 500)) } } } }
    }
}

pub fn list(mirrors: &[Mirror]) -> Markup {
    table(
        "Mirrors",
        &["Collection", "State", "#Behind by", "#Location"],
        html! { @for mirror in mirrors { (row(mirror)) } },
    )
}
