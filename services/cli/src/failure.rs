//! The one place that turns an error into a message, hints and an exit code.

use std::{collections::BTreeSet, process::ExitCode};

use serde_json::json;
use underlay_client::{Cause, Error, Guard};
use underlay_store::ErrorKind;

use crate::{
    context::Context,
    terminal::{self, PipeClosed, say},
};

pub const EXIT_CODES: &str = "\
Exit codes:
  0  done, or nothing to change
  1  any other failure
  2  the command line is wrong
  3  the input must be mended
  4  the change needs an explicit flag
  5  not found, or not allowed
  6  in conflict with another change
  7  the server is unreachable or busy; try again
  8  a hash or a signature does not check out";

#[derive(Clone, Copy)]
enum Exit {
    Other = 1,
    Usage,
    Input,
    Guard,
    Access,
    Conflict,
    Unavailable,
    Unsound,
}

/// Failures of the command line's own.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("there is no token for {0}")]
    NoToken(underlay_client::Origin),
    #[error("{0} holds no collections")]
    NoRepository(String),
    #[error("{0}")]
    NotFound(String),
    /// With `--json`, the command has printed its own object already.
    #[error("{0}")]
    Unsound(String),
    /// Some of the work failed. As for `Unsound`, the command has printed its own object.
    #[error("{0}")]
    Incomplete(String),
    #[error("{0}")]
    NotImported(String),
    #[error("interrupted")]
    Interrupted,
}

const LOGIN: &str =
    "run `underlay login URL`, or set UNDERLAY_TOKEN; `underlay serve` keeps its token in DIR/admin-token";

const REPAIR: &str = "`underlay verify DIR --repair-from URL` mends a clone";
const START_OVER: &str = "`underlay export DIR FOLDER` saves what was committed; after `underlay pull --discard-commits`, commit again";

fn remedy(cause: Cause) -> Option<&'static str> {
    Some(match cause {
        Cause::Encoding => "name the file's encoding, as in --encoding windows-1252, or save it as UTF-8",
        Cause::UnsafeInteger => {
            "a number cannot hold such an integer exactly; put it in quotation marks to keep every digit"
        }
        Cause::NotRecordLines => {
            "for plain objects or rows, name their type and id field: --type NAME --id FIELD"
        }
        Cause::NotPlainObjects => "push record lines without --type and --id",
        Cause::Id => "--id takes a field, a path such as source.key, or several with commas",
        Cause::RepeatedId => "remove one of the two, or make the id of several fields: --id FIELD,FIELD",
        Cause::Header => {
            "--id must spell a column's name exactly; --header-line and --delimiter say where and how to read them"
        }
        Cause::Quotes => {
            "a cell with a delimiter or a quotation mark in it must be quoted; if this file never quotes, use --no-quotes"
        }
        Cause::Totals => "drop that row with --footer-rows 1, or keep it with --footer-rows 0",
        Cause::Notation => {
            "use --decimal point for 1,234.5, --decimal comma for 1.234,5, or --text COLUMN to keep it as text"
        }
        Cause::UnknownField => {
            "--add-fields extends the schema, and --strip-unknown-fields leaves such fields out"
        }
        Cause::Schema => {
            "mend the data, or change the schema: `underlay show URL --schemas` prints it, and --schemas FILE sets it"
        }
        Cause::MissingFile => "name the folder that holds the files with --files DIR",
        Cause::Syntax | Cause::TooLarge | Cause::Empty => return None,
    })
}

fn judge_client(error: &Error) -> (Exit, Vec<&'static str>) {
    let (exit, hint) = match error {
        Error::Input { first, .. } => {
            let causes: BTreeSet<_> = first.iter().map(|problem| problem.cause).collect();
            return (Exit::Input, causes.into_iter().filter_map(remedy).collect());
        }
        Error::Guard(Guard::MassDelete { .. }) => {
            (Exit::Guard, "check that the input is complete; if it is, add --allow-mass-delete")
        }
        Error::Guard(Guard::PublicAmongPrivate { .. }) => (
            Exit::Guard,
            "say which they are with --private, or \"private\" on the lines; --make-public publishes every record of the input",
        ),
        Error::Guard(_) => (Exit::Guard, "if that is meant, add --make-public"),
        Error::Usage(_) => (Exit::Usage, "--help lists the arguments"),
        Error::Overtaken => {
            (Exit::Conflict, "nothing was published; run the command again to compare with the new version")
        }
        Error::AlreadyRunning => (Exit::Conflict, "wait for it to end"),
        Error::InputChanged(_) => {
            (Exit::Input, "nothing was published; run the command again once the file is complete")
        }
        Error::NotFound(_) => (Exit::Access, "check the names; `underlay pull` brings a clone up to date"),
        Error::Damaged(_) => (Exit::Unsound, REPAIR),
        Error::Unsound(_) => (Exit::Unsound, "check that the URL is that of an Underlay server"),
        Error::Certificate { .. } => (
            Exit::Other,
            "check the host name; for a private certificate authority, name its file in SSL_CERT_FILE",
        ),
        _ if error.is_transient() => {
            (Exit::Unavailable, "check the URL and the server; the same command carries on where it stopped")
        }
        _ => match error.status() {
            Some(401) => (Exit::Access, LOGIN),
            Some(403) => (Exit::Access, "use a token that may write to this owner or collection"),
            Some(404) => (
                Exit::Access,
                "check the names; what is private needs a token, from `underlay login` or UNDERLAY_TOKEN",
            ),
            Some(409) => return (Exit::Conflict, Vec::new()),
            Some(413) => (Exit::Input, "if a proxy limits the size of requests, lower --batch-bytes"),
            Some(400 | 422) => return (Exit::Input, Vec::new()),
            _ => return (Exit::Other, Vec::new()),
        },
    };
    (exit, vec![hint])
}

fn judge_clone(error: &underlay_clone::Error) -> (Exit, Vec<&'static str>) {
    use underlay_clone::{Distrust, Error::*};
    let (exit, hint) = match error {
        Client(error) => return judge_client(error),
        Store(error) if matches!(error.kind, ErrorKind::Missing | ErrorKind::Damaged) => {
            (Exit::Unsound, REPAIR)
        }
        Store(_) | Commit(_) => return (Exit::Other, Vec::new()),
        Log(Distrust::NewKey { .. }) => (
            Exit::Unsound,
            "ask the server's operator whether that key is theirs; if it is, add --trust-key KEY",
        ),
        Log(_) => (
            Exit::Unsound,
            "nothing was changed here; keep this folder, since it may hold what the server has lost",
        ),
        Pack { .. } => (Exit::Unsound, "`underlay verify URL` names all that is wrong on the server"),
        RecordWithheld(_) => (
            Exit::Access,
            "the versions before it are here; `underlay export URL DIR` gives the other records",
        ),
        NotAClone(_) => (Exit::Access, "`underlay clone URL DIR` makes one"),
        NotEmpty(_) => (Exit::Usage, "name a new or empty folder"),
        Busy(_) => (Exit::Conflict, "wait for it to end"),
        NeedsToken => (Exit::Access, LOGIN),
        PrivateSetAbsent(_) => (
            Exit::Guard,
            "clone again with a token; if the server does not hold that set either, add --drop-private",
        ),
        PrivateSetServed(_) => {
            (Exit::Guard, "nothing was published; clone again with a token, and commit there")
        }
        Diverged(_) => (Exit::Conflict, START_OVER),
        Mismatch { .. } => (Exit::Unsound, START_OVER),
        Unconfirmed { cause, .. } => {
            let (exit, hints) = judge_clone(cause);
            return (exit, [hints, vec!["`underlay pull` finishes this"]].concat());
        }
    };
    (exit, vec![hint])
}

pub fn report(error: &anyhow::Error, context: &Context) -> ExitCode {
    let (clone, own) = (error.downcast_ref::<underlay_clone::Error>(), error.downcast_ref::<Failure>());
    let client = error.downcast_ref::<Error>().or(clone.and_then(underlay_clone::Error::of_client));
    let (exit, mut hints) = match (client, own) {
        _ if error.is::<PipeClosed>() => return ExitCode::SUCCESS,
        (_, Some(Failure::Interrupted)) => return ExitCode::from(130),
        (_, Some(Failure::NoToken(_))) => (Exit::Access, vec![LOGIN]),
        (_, Some(Failure::NoRepository(_))) => (
            Exit::Access,
            vec!["name a clone, a mirror, or the data or repository folder of a server that has some"],
        ),
        (_, Some(Failure::NotFound(_))) => (Exit::Access, Vec::new()),
        (_, Some(Failure::NotImported(_))) => (
            Exit::Unsound,
            vec!["`underlay verify SOURCE` names all that is wrong with a copy, and --repair-from mends it"],
        ),
        (_, Some(Failure::Unsound(_))) => (Exit::Unsound, Vec::new()),
        (_, Some(Failure::Incomplete(_))) => (Exit::Other, Vec::new()),
        (Some(error), _) => judge_client(error),
        (None, None) => clone.map_or((Exit::Other, Vec::new()), judge_clone),
    };
    if context.progress.hid_problems() {
        hints.push("--dry-run lists every problem");
    }
    let message = format!("{error:#}");
    if context.json && !matches!(own, Some(Failure::Unsound(_) | Failure::Incomplete(_))) {
        let mut body = json!({"error": message, "hints": hints, "exitCode": exit as u8});
        if let Some(Error::Input { count, first }) = client {
            (body["problemCount"], body["problems"]) = (json!(count), json!(first));
        }
        let _ = terminal::print_json(&body);
    }
    say(format_args!("error: {message}"));
    hints.iter().for_each(|hint| say(format_args!("hint: {hint}")));
    ExitCode::from(exit as u8)
}
