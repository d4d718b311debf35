//! A repository in memory beside its naive model, and commits run on copies of it.

use std::{
    collections::{BTreeMap, HashMap},
    io::Read,
    sync::Arc,
};

use bytes::Bytes;
use futures::stream;
use serde_json::json;
use underlay_commit::{
    Assembled, Base, Commit, Declarations, HeldFiles, Key, KeyRange, Limits, Lines, Outcome, RangeOutput,
    Request, Run, Staging, TypeSet, stage,
};
use underlay_protocol::{FileHash, json::Rules, tree::Shape};
use underlay_repository::Repository;
use underlay_schema::Schema;
use underlay_store::{Memory, Store};
use underlay_testkit::counting::Counting;

use crate::naive::{Edit, Expected, Model, Name, Record, file_size};

pub type Objects = BTreeMap<String, Bytes>;

const SESSION: &str = "session";

/// Ids in key order whose trailing zeros are exactly these.
pub fn ids_with_zeros(pattern: impl IntoIterator<Item = u32>) -> Vec<String> {
    let find = |(place, zeros)| {
        (0..).map(|salt| format!("{place:05}-{salt}")).find(|id| crate::naive::zeros(id) == zeros).unwrap()
    };
    (0..).zip(pattern).map(find).collect()
}

/// A session on one type, `T`: an upload of records, then one of deletes.
pub fn edit_of(
    puts: impl IntoIterator<Item = (String, Record)>,
    deletes: impl IntoIterator<Item = String>,
) -> Edit {
    let puts = puts.into_iter().map(|(id, record)| (("T".into(), id), Some(record))).collect();
    let deletes = deletes.into_iter().map(|id| (("T".into(), id), None)).collect();
    Edit { schemas: [("T".into(), json!({}))].into(), uploads: vec![puts, deletes], ..Edit::default() }
}

pub fn inflate(stored: &[u8]) -> String {
    let mut text = String::new();
    flate2::bufread::MultiGzDecoder::new(stored).read_to_string(&mut text).unwrap();
    text
}

struct EveryFile;

#[async_trait::async_trait]
impl HeldFiles for EveryFile {
    async fn sizes(&self, files: &[FileHash]) -> underlay_store::Result<HashMap<FileHash, u64>> {
        Ok(files.iter().map(|file| (*file, file_size(&file.to_string()))).collect())
    }
}

#[derive(Clone)]
pub struct World {
    pub shape: Shape,
    pub objects: Objects,
    pub base: Base,
    pub model: Model,
}

/// A world with a session's uploads staged in it.
pub struct Session<'a> {
    world: &'a World,
    edit: &'a Edit,
    types: TypeSet,
    runs: Vec<Run>,
    objects: Objects,
}

/// One try at committing a session, on its own copy of the store.
pub struct Attempt {
    pub commit: Commit,
    pub calls: Counting,
}

fn open(objects: &Objects, shape: Shape) -> (Counting, Repository, Staging) {
    let calls = Counting::new(Store::new(Memory::from(objects.clone())));
    let repository = Repository::with_shape(calls.store(), shape);
    let staging = Staging::new(&repository, SESSION);
    (calls, repository, staging)
}

impl World {
    pub fn new(shape: Shape) -> Self {
        Self { shape, objects: Objects::new(), base: Base::default(), model: Model::default() }
    }

    pub async fn stage<'a>(&'a self, edit: &'a Edit) -> Session<'a> {
        self.stage_in(edit, Store::new(Memory::default())).await
    }

    /// Stages through an empty store of the caller's choice.
    pub async fn stage_in<'a>(&'a self, edit: &'a Edit, store: Store) -> Session<'a> {
        let compile = |schema: &serde_json::Value| {
            Arc::new(Schema::compile(&schema.to_string(), Rules::Pushed).unwrap())
        };
        let types = TypeSet::new(
            edit.schemas.iter().map(|(slug, schema)| (slug.parse().unwrap(), compile(schema))).collect(),
        );
        let staging = Staging::new(&Repository::new(store.clone()), SESSION);
        let mut runs = Vec::new();
        for upload in edit.uploads.iter().filter(|upload| !upload.is_empty()) {
            let line = |(name, change): &(Name, Option<Record>)| match change {
                Some(record) => record.line(name) + "\n",
                None => format!("{}\n", json!({ "type": name.0, "id": name.1 })),
            };
            let kind = if upload[0].1.is_some() {
                Lines::Records { strip_unknown_fields: false }
            } else {
                Lines::Deletes
            };
            let body = stream::iter([Ok::<_, ()>(upload.iter().map(line).collect::<String>().into())]);
            let staged = stage(&types, kind, Limits { bytes: 1 << 30, lines: 1 << 30 }, body).await.unwrap();
            runs.push(staged.store(&staging, ()).await.unwrap());
        }
        let mut objects = self.objects.clone();
        objects.extend(Counting::new(store).contents().await);
        Session { world: self, edit, types, runs, objects }
    }

    /// The world after a serial commit, checked against the model.
    pub async fn after(&self, edit: &Edit) -> Self {
        self.stage(edit).await.serial().await.0
    }
}

impl Session<'_> {
    pub fn attempt(&self) -> Attempt {
        let (calls, repository, staging) = open(&self.objects, self.world.shape);
        let parse = |files: &std::collections::BTreeSet<String>| {
            files.iter().map(|file| file.parse().unwrap()).collect()
        };
        let files = Declarations { add: parse(&self.edit.declare), remove: parse(&self.edit.undeclare) };
        let request = Request { types: self.types.clone(), metadata: None, files, runs: self.runs.clone() };
        Attempt { commit: Commit::new(repository, staging, self.world.base.clone(), request), calls }
    }

    /// Commits with one range, and asserts that the result is what the model expects and nothing more.
    pub async fn serial(&self) -> (World, Expected) {
        let (assembled, objects) = self.attempt().run(&[]).await;
        let model = self.world.model.after(self.edit);
        let expected = model.expected(self.world.shape);
        assert_eq!(json!(assembled.snapshot.sets), expected.sets);
        let changed = assembled.changed;
        assert_eq!([changed.added, changed.removed, changed.updated], model.changes_since(&self.world.model));
        for (key, text) in &expected.objects {
            let stored = objects.get(key).unwrap_or_else(|| panic!("{key} is missing"));
            assert!(self.world.objects.get(key) == Some(stored) || inflate(stored) == *text, "{key} differs");
        }
        for key in objects.keys().filter(|key| !key.starts_with("_underlay/")) {
            assert!(
                expected.objects.contains_key(key) || self.world.objects.contains_key(key),
                "{key} is not part of the version"
            );
        }
        let base = Base { snapshot: assembled.snapshot, ledger: assembled.ledger };
        (World { shape: self.world.shape, objects, base, model }, expected)
    }

    /// Asserts that committing with these cuts gives `serial`, byte for byte.
    pub async fn assert_divides(&self, cuts: &[Key], serial: &World) {
        let (assembled, objects) = self.attempt().run(cuts).await;
        assert_eq!(
            (&assembled.snapshot.sets, assembled.ledger),
            (&serial.base.snapshot.sets, serial.base.ledger),
            "cuts {cuts:?}"
        );
        let changed = assembled.changed;
        assert_eq!(
            [changed.added, changed.removed, changed.updated],
            serial.model.changes_since(&self.world.model)
        );
        assert!(objects == serial.objects, "the stored objects differ with cuts {cuts:?}");
    }
}

impl Attempt {
    /// Builds the ranges, last first, since no job may depend on one before it.
    pub async fn build(&self, cuts: &[Key]) -> Vec<RangeOutput> {
        let mut outputs = Vec::new();
        for range in KeyRange::between(cuts).iter().rev() {
            outputs.insert(0, self.commit.build(range).await.unwrap());
        }
        outputs
    }

    pub async fn assemble(&self, outputs: Vec<RangeOutput>) -> underlay_commit::Result<Outcome> {
        self.commit.assemble(stream::iter(outputs.into_iter().map(Ok)), &EveryFile).await
    }

    /// The result, and every object outside the staging area.
    pub async fn run(&self, cuts: &[Key]) -> (Assembled, Objects) {
        let Outcome::Assembled(assembled) = self.assemble(self.build(cuts).await).await.unwrap() else {
            panic!("the commit was refused")
        };
        let mut objects = self.calls.contents().await;
        objects.retain(|key, _| !key.starts_with("_underlay/staging/"));
        (*assembled, objects)
    }
}
