//! What a push or a commit says when it is over.

use anyhow::Result;
use indicatif::HumanCount;
use serde_json::json;
use underlay_client::{Counts, Outcome, Pushed};
use underlay_wire::{Changes, CommitResult};

use crate::{context::Context, terminal::count};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Push,
    Commit,
}

pub fn changed(Changes { added, updated, removed }: Changes) -> String {
    let [added, updated, removed] = [added, updated, removed].map(HumanCount);
    format!("{added} added, {updated} updated, {removed} removed")
}

pub fn describe(result: &CommitResult, verb: Verb) -> [String; 2] {
    let done = if verb == Verb::Push { "Published" } else { "Committed" };
    let (changes, records) = (changed(result.changes), count(result.record_count, "record"));
    [format!("{done} {}: {changes}; {records} in all", result.semver), result.hash.to_string()]
}

pub fn report(pushed: &Pushed, verb: Verb, context: &Context) -> Result<()> {
    let (name, done) = if verb == Verb::Push { ("push", "published") } else { ("commit", "committed") };
    let Pushed { outcome, counts, sent_lines, sent_files } = pushed;
    let (mut body, status, mut lines) = match outcome {
        Outcome::Published(result) => (json!(result), done, describe(result, verb).into()),
        Outcome::Unchanged(head) => {
            let body = json!({"semver": head.semver, "hash": head.hash, "changes": Changes::default()});
            (
                body,
                "unchanged",
                vec![format!("Nothing to change: {} is up to date", head.semver), head.hash.to_string()],
            )
        }
        Outcome::DryRun => {
            let [added, updated, deleted] = [counts.added, counts.updated, counts.deleted].map(HumanCount);
            (
                json!({}),
                "dry-run",
                vec![format!("A {name} would add {added}, update {updated} and delete {deleted}")],
            )
        }
    };
    lines.extend(other_changes(counts));
    if counts.turned_public > 0 {
        context.progress.note(format_args!(
            "note: this makes up to {} public",
            count(counts.turned_public, "private record")
        ));
    }
    if counts.kept_private > 0 {
        let kept = count(counts.kept_private, "private record");
        context.progress.note(format_args!(
            "note: kept {kept} private that the input does not mark; --make-public would publish them"
        ));
    }
    (body["status"], body["input"]) = (json!(status), json!(counts));
    if verb == Verb::Push {
        body["sent"] = json!({"lines": sent_lines, "files": sent_files});
    }
    context.answer(&body, lines)
}

fn other_changes(counts: &Counts) -> impl Iterator<Item = String> {
    let lists = [
        ("New type", &counts.added_types),
        ("Changed schema", &counts.changed_schemas),
        ("Removed type", &counts.removed_types),
    ];
    let types =
        lists.into_iter().flat_map(|(what, slugs)| slugs.iter().map(move |slug| format!("{what}: {slug}")));
    types.chain(counts.metadata_changed.then(|| "Changed metadata".into()))
}
