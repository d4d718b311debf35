//! Shows a client's events on standard error: a bar on a terminal, plain lines elsewhere.

use std::{
    io::IsTerminal,
    time::{Duration, Instant},
};

use indicatif::{DecimalBytes, HumanCount, ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use underlay_client::{Counts, Event, Note, Stage};

use crate::terminal::{count, say};

const PLAIN_INTERVAL: Duration = Duration::from_secs(5);
const PROBLEMS_SHOWN: u64 = 20;

pub struct Progress {
    quiet: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The stage's bar, hidden off a terminal, and when a plain line last told of it.
    bar: Option<(ProgressBar, Instant)>,
    problems: u64,
    /// A lone problem is the error's own message, so the first waits for a second.
    first_problem: Option<String>,
    is_dry_run: bool,
    commit: Option<underlay_wire::Progress>,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        Self { quiet, state: Mutex::default() }
    }

    /// Every problem is shown, and the counts even if the push would fail.
    pub fn set_dry_run(&self) {
        self.state.lock().is_dry_run = true;
    }

    pub fn hid_problems(&self) -> bool {
        let state = self.state.lock();
        state.problems > PROBLEMS_SHOWN && !state.is_dry_run
    }

    /// The server's last word on the commit.
    pub fn commit(&self) -> Option<underlay_wire::Progress> {
        self.state.lock().commit.clone()
    }

    pub fn finish(&self) {
        self.state.lock().finish();
    }

    pub fn note(&self, line: impl std::fmt::Display) {
        if !self.quiet {
            self.state.lock().say(line);
        }
    }

    pub fn show(&self, event: Event<'_>) {
        match event {
            Event::Note(note) => self.note(format_args!("note: {}", describe(note))),
            Event::Compared(counts) => self.note(compared(counts)),
            Event::Problem(problem) => self.state.lock().problem(problem.to_string()),
            Event::Started { .. } if self.quiet => {}
            Event::Started { stage, total } => self.state.lock().start(stage, total),
            Event::Advanced(by) => self.state.lock().update(|bar| bar.inc(by)),
            Event::Received(bytes) => {
                self.state.lock().update(|bar| bar.set_message(DecimalBytes(bytes).to_string()))
            }
            Event::Building(commit) => {
                let mut state = self.state.lock();
                state.update(|bar| {
                    bar.set_length(commit.units.total);
                    bar.set_position(commit.units.done);
                });
                state.commit = Some(commit.clone());
            }
        }
    }
}

impl State {
    fn say(&self, line: impl std::fmt::Display) {
        match &self.bar {
            Some((bar, _)) => bar.suspend(|| say(line)),
            None => say(line),
        }
    }

    fn problem(&mut self, problem: String) {
        self.problems += 1;
        if self.problems == 1 {
            self.first_problem = Some(problem);
        } else if self.is_dry_run || self.problems <= PROBLEMS_SHOWN {
            self.first_problem.take().into_iter().chain([problem]).for_each(|line| self.say(line));
        }
    }

    fn finish(&mut self) {
        if let Some((bar, _)) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    fn start(&mut self, stage: Stage, total: u64) {
        self.finish();
        let name = match stage {
            Stage::Surveying => "Reading columns",
            Stage::Checking => "Checking",
            Stage::Comparing => "Comparing",
            Stage::Locating => "Finding files",
            Stage::Uploading => "Uploading",
            Stage::UploadingFiles => "Uploading files",
            Stage::Sorting => "Sorting",
            Stage::Committing => "Committing",
            Stage::Downloading => "Downloading",
            Stage::Pulling => "Pulling",
            Stage::Staging => "Staging",
        };
        let figures = match stage {
            Stage::Committing => "{pos}/{len} range jobs, {elapsed}",
            Stage::Pulling | Stage::Staging => "{pos}/{len} versions, {msg}, {elapsed}",
            _ if stage.counts_bytes() => {
                "{decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left"
            }
            _ => "{human_pos}/{human_len}, {per_sec:0}, {eta} left",
        };
        let style = ProgressStyle::with_template(&format!("{{prefix:15}} [{{bar:24}}] {figures}"));
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        let bar =
            if std::io::stderr().is_terminal() { ProgressBar::no_length() } else { ProgressBar::hidden() };
        let bar = bar.with_style(style).with_prefix(name);
        bar.set_length(total.max(1));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(200));
        }
        self.bar = Some((bar, Instant::now()));
    }

    fn update(&mut self, change: impl FnOnce(&ProgressBar)) {
        let Some((bar, told)) = &mut self.bar else { return };
        change(bar);
        if bar.is_hidden() && told.elapsed() >= PLAIN_INTERVAL {
            *told = Instant::now();
            let percent = 100 * bar.position() / bar.length().unwrap_or(1).max(1);
            let bytes =
                Some(bar.message()).filter(|bytes| !bytes.is_empty()).map(|bytes| format!(", {bytes}"));
            let seconds = bar.elapsed().as_secs();
            say(format_args!("{}: {percent}% after {seconds} s{}", bar.prefix(), bytes.unwrap_or_default()));
        }
    }
}

fn compared(counts: &Counts) -> String {
    let [added, updated, deleted, unchanged] =
        [counts.added, counts.updated, counts.deleted, counts.unchanged].map(HumanCount);
    format!(
        "Read {}: {added} new, {updated} changed, {unchanged} unchanged; {deleted} to delete",
        count(counts.read, "record")
    )
}

fn describe(note: Note<'_>) -> String {
    match note {
        Note::SkippedFile(path) => format!("skipping {}, whose name is not that of a data file", path.display()),
        Note::SkippedTitle(place) => format!("{place} is the header; the lines above it are skipped"),
        Note::TextColumn { column, place, cell } => {
            format!("the column {column:?} is text, not numbers, because {place} has {:?}", format!("{cell:.80}"))
        }
        Note::InferredSchema(slug) => format!("inferred a schema for {slug} from the whole input"),
        Note::AddedFields(slug) => format!("added new fields to the schema of {slug}"),
        Note::CreatedCollection { public } => format!("created the collection, {}", if public { "public" } else { "private" }),
        Note::StaysPrivate => "the collection exists and stays private; --public applies only when it is created".into(),
        Note::Resumed => "carrying on with the unfinished session".into(),
        Note::Restarted => "starting afresh, since the input, the options or the collection changed after the unfinished session".into(),
        Note::NotResumable(error) => format!("this push cannot be resumed: {error}"),
        Note::Retrying { error, after } => format!("{error}; trying again in {:.1} s", after.as_secs_f64()),
    }
}
