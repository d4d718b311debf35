//! `underlay diff`: what differs between two versions, a page at a time.

use anyhow::Result;
use indicatif::HumanCount;
use serde_json::{json, value::RawValue};
use underlay_wire::{DiffRecord, VersionRef};

use crate::{
    context::Context,
    target::Target,
    terminal::{print_lines, write_data},
};

#[derive(clap::Args)]
pub struct Diff {
    /// A collection's URL, or a clone
    source: Target,
    /// The older version [default: the one before the latest]
    from: Option<VersionRef>,
    /// The newer version
    #[arg(default_value_t)]
    to: VersionRef,
    /// Print only the counts
    #[arg(long)]
    summary: bool,
}

#[derive(serde::Serialize)]
struct Change<'a> {
    change: &'static str,
    #[serde(rename = "type")]
    slug: &'a str,
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<&'a RawValue>,
    #[serde(skip)]
    sign: char,
}

fn changes(page: &underlay_wire::Diff) -> Vec<Change<'_>> {
    let kinds =
        [("added", '+', &page.added), ("updated", '~', &page.updated), ("removed", '-', &page.removed)];
    let changes = kinds.into_iter().flat_map(|(change, sign, records)| {
        records.iter().map(move |DiffRecord { id, slug, data }| Change {
            change,
            slug,
            id,
            data: data.as_deref(),
            sign,
        })
    });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_by_key(|change| (change.slug, change.id));
    changes
}

impl Diff {
    pub async fn run(self, context: &Context) -> Result<()> {
        let collection = self.source.open(context)?;
        let mut page = collection.diff(self.from, self.to, None).await?;
        let (from, to, meta) = (page.from, page.to, page.meta);
        let (mut totals, mut separator) = ([0; 3], "");
        // One object of any size: its list is written as the pages come.
        if context.json {
            write_data("{\"changes\":[\n")?;
        }
        loop {
            for (total, records) in totals.iter_mut().zip([&page.added, &page.updated, &page.removed]) {
                *total += records.len() as u64;
            }
            let mut lines = Vec::new();
            for change in changes(&page).iter().filter(|_| !self.summary) {
                lines.push(if context.json {
                    // Line ends in raw data can only be spacing.
                    let text = serde_json::to_string(change)?.replace(['\n', '\r', '\t'], " ");
                    format!("{}{}", std::mem::replace(&mut separator, ","), text)
                } else {
                    format!("{} {} {}", change.sign, change.slug, change.id)
                });
            }
            print_lines(lines)?;
            let Some(cursor) = page.pagination.next_cursor.filter(|_| page.pagination.has_more) else {
                break;
            };
            page =
                collection.diff(from.map(VersionRef::Semver), VersionRef::Semver(to), Some(cursor)).await?;
        }
        let [added, updated, removed] = totals;
        if context.json {
            let rest = json!({"from": from, "to": to, "added": added, "updated": updated, "removed": removed, "meta": meta});
            return print_lines([rest.to_string().replacen('{', "],", 1)]);
        }
        let [added, updated, removed] = totals.map(HumanCount);
        let from = from.map_or("nothing".into(), |from| from.to_string());
        let has_files = meta.files_added + meta.files_removed > 0;
        let summary = [
            Some(format!("From {from} to {to}: {added} added, {updated} updated, {removed} removed")),
            meta.schema_changed.then(|| "Changed schemas".into()),
            meta.metadata_changed.then(|| "Changed metadata".into()),
            has_files.then(|| format!("Files: {} added, {} removed", meta.files_added, meta.files_removed)),
        ];
        print_lines(summary.into_iter().flatten())
    }
}
