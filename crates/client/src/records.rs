//! Reading records: one, all of a version, or those that differ. Each is checked against its hash.

use std::{collections::BTreeSet, time::Duration};

use rayon::prelude::*;
use reqwest::{Method, Response};
use underlay_protocol::{
    FileHash, RecordHash, Semver, TypeSlug,
    json::{Rules, Tape},
    record::{self, MAX_RECORD_BYTES, Record},
};
use underlay_wire::{self as wire, VersionRef, header};

use crate::{Collection, Error, Note, Result, Stage, http::parse, problem::excerpt, respell::write_pushable};

/// Only a run of this many digits can be an integer that a push refuses.
const UNSAFE_DIGITS: usize = 16;
/// How many lines one core checks at a time.
const LINES_PER_JOB: usize = 64;

/// The digits of a fraction do not count.
fn has_long_digits(text: &[u8]) -> bool {
    let is_digit = |byte: &&u8| byte.is_ascii_digit();
    // Any such run covers one of these places.
    (0..text.len()).step_by(UNSAFE_DIGITS).any(|at| {
        let (before, after) = text.split_at(at);
        let ahead = after.iter().take_while(is_digit).count();
        let behind = if ahead > 0 { before.iter().rev().take_while(is_digit).count() } else { 0 };
        ahead + behind >= UNSAFE_DIGITS && !before[..at - behind].ends_with(b".")
    })
}

/// Some records as lines that a push takes back.
#[derive(Default)]
pub struct RecordLines {
    pub text: String,
    pub count: u64,
    /// The files that they refer to.
    pub files: BTreeSet<FileHash>,
    /// The type and id of the last one.
    last: (String, String),
}

impl RecordLines {
    /// From whole lines of `records.ndjson`, each checked against its hash. It uses every core.
    pub fn check(served: &[u8]) -> Result<Self> {
        let served = Vec::from_iter(record::lines(served));
        let parts = served.par_chunks(LINES_PER_JOB).map(Self::of).collect::<Result<Vec<_>>>()?;
        Ok(parts.into_iter().reduce(Self::followed_by).unwrap_or_default())
    }

    fn of(served: &[&[u8]]) -> Result<Self> {
        let (mut lines, mut tape) = (Self::default(), Tape::default());
        lines.text.reserve(served.iter().map(|line| line.len()).sum());
        served.iter().try_for_each(|line| lines.add(&mut tape, line))?;
        Ok(lines)
    }

    fn followed_by(mut self, next: Self) -> Self {
        self.text += &next.text;
        self.files.extend(next.files);
        Self { count: self.count + next.count, last: next.last, ..self }
    }

    fn add(&mut self, tape: &mut Tape, served: &[u8]) -> Result<()> {
        let line = tape.parse(served, Rules::Stored).map_err(Error::unsound)?;
        let record = Record::of(line).map_err(Error::unsound)?;
        let (start, text) = (self.text.len(), &mut self.text);
        record.write_canonical(text).map_err(Error::unsound)?;
        let hash = RecordHash::of(&text.as_bytes()[start..]);
        if line.get("hash").and_then(|stated| stated.as_str()) != Some(hash.hex().as_str()) {
            return Err(Error::unsound(format!(
                "the record {} does not have its hash",
                excerpt(record.key.id)
            )));
        }
        if has_long_digits(&text.as_bytes()[start..]) {
            text.truncate(text.len() - record.data.to_canonical().len() - 1);
            write_pushable(record.data, text);
        } else {
            text.pop();
        }
        text.push_str(if record.private { ",\"private\":true}\n" } else { "}\n" });
        self.count += 1;
        self.files.extend(record.files());
        record.key.slug.clone_into(&mut self.last.0);
        record.key.id.clone_into(&mut self.last.1);
        Ok(())
    }
}

/// A version's records in key order. It picks up where it was if the connection breaks.
pub struct Records {
    collection: Collection,
    version: Semver,
    slug: Option<TypeSlug>,
    response: Option<Response>,
    partial: Vec<u8>,
    last: Option<(String, String)>,
    /// How many the server has announced and not yet sent.
    remaining: Option<u64>,
}

impl Records {
    pub async fn next(&mut self) -> Result<Option<RecordLines>> {
        let client = self.collection.client.clone();
        // Only a connection that has brought records is replaced, so this always ends.
        let mut is_fresh = self.last.is_none();
        loop {
            let mut response = match self.response.take() {
                Some(response) => response,
                None => self.connect().await?,
            };
            match client.next_piece(&mut response).await {
                Ok(Some(piece)) => {
                    let end = memchr::memrchr(b'\n', &piece).map(|end| self.partial.len() + end + 1);
                    self.partial.extend_from_slice(&piece);
                    self.response = Some(response);
                    if let Some(end) = end {
                        return self.take_lines(end).map(Some);
                    }
                    if self.partial.len() > 2 * MAX_RECORD_BYTES {
                        return Err(Error::unsound("a record is too long"));
                    }
                }
                Ok(None) if self.partial.is_empty() && self.remaining.unwrap_or(0) == 0 => return Ok(None),
                Ok(None) => return Err(Error::unsound("the records end too early")),
                Err(error) if std::mem::replace(&mut is_fresh, true) => return Err(error),
                Err(error) => client.observer.note(Note::Retrying { error: &error, after: Duration::ZERO }),
            }
        }
    }

    async fn connect(&mut self) -> Result<Response> {
        let (client, version) = (&self.collection.client, self.version.to_string());
        let (after_type, after) = self.last.as_ref().map(|(slug, id)| (slug.as_str(), id.as_str())).unzip();
        let slug = self.slug.as_ref().map(TypeSlug::as_str);
        let query = [("type", slug), ("after_type", after_type.filter(|_| slug.is_none())), ("after", after)];
        let request =
            || self.collection.request(Method::GET, &["versions", &version, "records.ndjson"]).query(&query);
        let response = client.retry(|| client.send(request(), 0)).await?;
        if self.last.is_none() {
            let count = response.headers().get(header::RECORD_COUNT);
            self.remaining = count.and_then(|count| count.to_str().ok()?.parse().ok());
            client.observer.start(Stage::Downloading, self.remaining.unwrap_or(0));
        }
        self.partial.clear();
        Ok(response)
    }

    fn take_lines(&mut self, end: usize) -> Result<RecordLines> {
        let mut lines = RecordLines::check(&self.partial[..end])?;
        self.partial.drain(..end);
        if lines.count > 0 {
            self.last = Some(std::mem::take(&mut lines.last));
        }
        self.remaining = self.remaining.map(|remaining| remaining.saturating_sub(lines.count));
        self.collection.client.observer.advance(lines.count);
        Ok(lines)
    }
}

impl Collection {
    /// All of a version's records, or those of one type.
    pub fn records(&self, version: Semver, slug: Option<TypeSlug>) -> Records {
        Records {
            collection: self.clone(),
            version,
            slug,
            response: None,
            partial: Vec::new(),
            last: None,
            remaining: None,
        }
    }

    pub async fn record(&self, version: VersionRef, slug: &TypeSlug, id: &str) -> Result<wire::Record> {
        if matches!(id, "" | "." | "..") {
            return Err(Error::Usage(format!("no URL can name the id {id:?}; export the type instead")));
        }
        let version = version.to_string();
        let request = || self.request(Method::GET, &["versions", &version, "records", slug.as_str(), id]);
        let served = self.client.bytes(request, 0).await?;
        let mut checked = RecordLines::default();
        checked.add(&mut Tape::default(), &served)?;
        if (checked.last.0.as_str(), checked.last.1.as_str()) != (slug.as_str(), id) {
            return Err(Error::unsound("it is another record"));
        }
        parse(&served)
    }

    /// One page of what differs. `from` defaults to the version before `to`.
    pub async fn diff(
        &self,
        from: Option<VersionRef>,
        to: VersionRef,
        cursor: Option<String>,
    ) -> Result<wire::Diff> {
        let query =
            [("from", from.map(|from| from.to_string())), ("cursor", cursor), ("limit", Some("5000".into()))];
        self.get(&["versions", &to.to_string(), "diff"], &query).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sixteen_digits_are_found_wherever_they_start() {
        for (start, digits, tail) in
            (0..40).flat_map(|start| [(start, 15, ",1"), (start, 16, ""), (start, 16, "}")])
        {
            let text = "x".repeat(start) + &"9".repeat(digits) + tail;
            assert_eq!(has_long_digits(text.as_bytes()), digits == 16, "{text}");
            assert!(!has_long_digits(text.replacen('9', ".9", 1).as_bytes()), "{text}");
        }
    }
}
