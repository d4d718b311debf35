//! Losing a server's database, or all of it, and getting it back with the commands that an operator has.

use std::{fs, path::Path};

use futures::TryStreamExt;
use serde_json::{Value, json};
use tempfile::TempDir;
use underlay_protocol::FileHash;
use underlay_store::Store;
use underlay_testkit::services::Services;

use super::{
    cluster::{Backing, Member},
    process::{Process, TOKEN, serve, underlay},
};
use crate::publisher::{Ran, records};

/// A folder to run commands in.
pub(super) struct Desk(pub TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        let file = json!({ "$file": format!("sha256:{}", FileHash::of(b"photo")) });
        let special = [
            json!({ "id": "photo", "type": "T", "data": { "note": file } }),
            json!({ "id": "secret", "type": "T", "data": { "note": "SECRET" }, "private": true }),
        ];
        fs::create_dir(desk.0.path().join("files")).unwrap();
        desk.write("files/photo", "photo");
        desk.write("schemas.json", r#"{"T":{}}"#);
        desk.write("1.jsonl", &format!("{}{}\n{}\n", records(0..3000, "first"), special[0], special[1]));
        desk.write("2.jsonl", &records(10..20, "second"));
        desk.write("3.jsonl", &records(15..25, "third"));
        desk
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// As the operator. `@` stands for the server's origin.
    async fn run(&self, server: &Process, line: &str, variables: &[(&str, String)]) -> Ran {
        let line = line.replace('@', &format!("http://{}", server.addr));
        let (subcommand, arguments) = line.split_once(' ').unwrap();
        let mut command = underlay(subcommand);
        command.args(arguments.split(' ')).current_dir(self.0.path()).env("HOME", self.0.path());
        command.env("UNDERLAY_TOKEN", TOKEN).envs(variables.iter().cloned());
        // The gates relay on this thread's runtime.
        tokio::task::spawn_blocking(move || Ran::of(&mut command)).await.unwrap()
    }

    pub async fn json(&self, server: &Process, line: &str) -> Value {
        serde_json::from_str(&self.run(server, &format!("{line} --json"), &[]).await.expect(0, &[]).out)
            .unwrap()
    }

    async fn publish(&self, server: &Process, slug: &str) {
        self.json(
            server,
            &format!("push @/lab/{slug} 1.jsonl --public --schemas schemas.json --files files"),
        )
        .await;
        self.json(server, &format!("push @/lab/{slug} 2.jsonl")).await;
    }

    /// Beside `lab/data`: a collection made private, one deleted, and two takedowns.
    async fn remove_things(&self, server: &Process) {
        for slug in ["data", "hidden", "deleted"] {
            self.publish(server, slug).await;
        }
        for line in [
            "collection set @/lab/hidden --private",
            "collection delete @/lab/deleted --yes",
            "takedown record @/lab/data T 7",
        ] {
            self.json(server, &format!("admin {line}")).await;
        }
        self.json(server, &format!("admin takedown file @ {}", FileHash::of(b"photo"))).await;
    }

    async fn assert_still_removed(&self, server: &Process) {
        let (public, photo) =
            (server.client.with_token(None), format!("data/files/{}", FileHash::of(b"photo")));
        for (path, status) in [
            ("data/versions/latest/records/T/8", 200),
            ("data/versions/latest/records/T/7", 451),
            (&photo, 451),
            ("hidden", 404),
        ] {
            assert_eq!(public.get(&format!("/api/collections/lab/{path}")).await.status, status, "{path}");
        }
        assert_eq!(server.client.get("/api/collections/lab/deleted").await.status, 404);
        assert_eq!(self.json(server, "get @/lab/hidden T secret").await["data"]["note"], "SECRET");
        assert_eq!(self.json(server, "push @/lab/data 3.jsonl").await["semver"], "v1.2.0");
        // The deleted collection's two roots and its private set. All else it shared.
        assert_eq!(self.json(server, "admin gc @ --grace 0s").await["removed"]["objects"], 3);
    }
}

async fn service(backing: &Backing) -> [Member; 2] {
    let key = "B".repeat(42) + "A";
    let settings = [("UNDERLAY_CREDENTIALS_KEY", &*key), ("UNDERLAY_MIRROR_NETWORKS", "127.0.0.1")];
    tokio::join!(backing.member("api", &settings), backing.member("worker", &settings)).into()
}

async fn download(store: &Store, folder: &Path) {
    for object in store.list("").try_collect::<Vec<_>>().await.unwrap() {
        let path = folder.join(&object.key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, store.get(&object.key, usize::MAX).await.unwrap()).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL, MinIO, Node and the shared test data"]
async fn everything_is_lost_and_comes_back_from_a_mirror() {
    let (desk, services, old) = (Desk::new(), Services::shared(), Backing::new(Services::shared()).await);
    let (aws, [whole, public]) =
        (services.aws_variables(services.minio()), [(); 2].map(|()| services.store_url()));
    let keys = [
        ("UNDERLAY_MIRROR_ACCESS_KEY_ID", aws[1].1.clone()),
        ("UNDERLAY_MIRROR_SECRET_ACCESS_KEY", aws[2].1.clone()),
    ];
    let members = service(&old).await;
    let api = &members[0].process;
    desk.publish(api, "data").await;
    desk.json(api, "clone @/lab/data clone").await;
    let add = |location: &str| {
        format!("admin mirror add @/lab/data {location} --endpoint http://{}", services.minio())
    };
    desk.run(api, &(add(&public) + " --secret-access-key wrong"), &keys)
        .await
        .expect(3, &["SignatureDoesNotMatch"]);
    desk.run(api, &add(&public), &keys).await.expect(0, &[]);
    desk.run(api, &(add(&whole) + " --all-sets --private-location"), &keys).await.expect(0, &[]);
    desk.json(api, "push @/lab/data 3.jsonl").await;
    desk.json(api, "admin mirror sync @/lab/data").await;
    let log = desk.json(api, "log @/lab/data").await;
    assert!(members.iter().all(|member| !member.process.log().contains(&aws[2].1)));
    drop(members);
    old.store.delete_under("").await.unwrap();
    services.drop_database(&old.database).await;

    for (name, location) in [("public", &public), ("whole", &whole)] {
        let folder = desk.0.path().join(name);
        download(&services.store_at(services.minio(), location, Default::default()).await, &folder).await;
        assert_eq!(folder.join("private").exists(), name == "whole");
        crate::shared::assert_oracle_accepts(&folder);
    }
    let [api, _worker] = service(&Backing::new(Services::shared()).await).await;
    let api = &api.process;
    desk.run(api, &format!("import {whole} @/lab/data"), &aws).await.expect(0, &[]);
    assert_eq!(desk.json(api, "log @/lab/data").await, log);
    assert_eq!(desk.json(api, "get @/lab/data T secret").await["data"]["note"], "SECRET");
    let pushed = desk.json(api, "push @/lab/data 2.jsonl").await;
    let pulled = desk.json(api, "pull clone --from @/lab/data").await;
    assert_eq!((&pulled["newVersions"], &pulled["head"]["hash"]), (&json!(2), &pushed["hash"]));
    desk.json(api, "verify clone").await;
    // The mirror goes on from where it was.
    desk.run(api, &(add(&whole) + " --all-sets --private-location"), &keys).await.expect(0, &[]);
    assert_eq!(desk.json(api, "admin mirror sync @/lab/data").await["mirrors"][0]["versionsCopied"], 4);
    desk.run(api, &format!("verify {whole} --all-sets"), &aws).await.expect(0, &[]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MinIO"]
async fn postgres_is_lost_and_comes_back_from_the_bucket() {
    let (desk, mut backing) = (Desk::new(), Backing::new(Services::shared()).await);
    let [api, worker] = service(&backing).await;
    desk.remove_things(&api.process).await;
    drop((api.process, worker));
    backing.services.drop_database(&backing.database).await;
    backing.database = backing.services.empty_database().await;
    let mut restore = backing.command("restore", &api.gate);
    // As the image sets it.
    restore.env("UNDERLAY_DATA", "/data");
    let restored = tokio::task::spawn_blocking(move || Ran::of(&mut restore)).await.unwrap().expect(0, &[]);
    assert!(restored.out.contains("Restored 2 collections and 2 takedowns"), "{}", restored.out);
    desk.assert_still_removed(&service(&backing).await[0].process).await;
}

#[tokio::test]
async fn sqlite_is_lost_and_comes_back_from_the_folder() {
    let desk = Desk::new();
    let data = desk.0.path().join("data");
    let server = Process::start(&mut serve(&data)).await;
    desk.remove_things(&server).await;
    let restore = || Ran::of(underlay("restore").arg("--data").arg(&data));
    restore().expect(1, &["another server is using"]);
    drop(server);
    fs::remove_dir_all(data.join("catalog")).unwrap();
    assert!(restore().expect(0, &[]).out.contains("lab/hidden (private): 2 versions, 3,002 records"));
    desk.assert_still_removed(&Process::start(&mut serve(&data)).await).await;
}

#[tokio::test]
async fn a_rotated_key_signs_new_entries_and_a_clone_takes_it_only_when_told() {
    let desk = Desk::new();
    let data = desk.0.path().join("data");
    let key = |action| {
        Ran::of(underlay("key").arg(action).env("UNDERLAY_DATA", &data)).expect(0, &[]).out.trim().to_owned()
    };
    let server = Process::start(&mut serve(&data)).await;
    desk.publish(&server, "data").await;
    desk.json(&server, &format!("clone @/lab/data clone --trust-key {}", key("show"))).await;
    drop(server);

    let [old, new, shown] = ["show", "rotate", "show"].map(key);
    assert!(old != new && new == shown);
    let server = Process::start(&mut serve(&data)).await;
    desk.json(&server, "push @/lab/data 3.jsonl").await;
    desk.run(&server, "pull clone --from @/lab/data", &[]).await.expect(8, &[&new]);
    assert_eq!(
        desk.json(&server, &format!("pull clone --from @/lab/data --trust-key {new}")).await["versions"],
        3
    );
    desk.json(&server, &format!("verify data --trust-key {old} --trust-key {new}")).await;
    desk.run(&server, &format!("verify data --trust-key {new}"), &[]).await.expect(8, &[]);
}

#[tokio::test]
async fn a_collection_moves_to_another_server_which_is_never_shown_the_other_s_token() {
    let desk = Desk::new();
    let old = Process::start(&mut serve(&desk.0.path().join("old"))).await;
    let new = Process::start(&mut serve(&desk.0.path().join("new"))).await;
    desk.publish(&old, "data").await;
    let import = format!("import http://{}/lab/data @/new/home", old.addr);
    desk.run(&new, &format!("import old @/new/home --trust-key {}", "0".repeat(16)), &[])
        .await
        .expect(8, &["not trusted"]);

    // Both servers have the same operator's token, so sending it would have brought the private set.
    assert_eq!(desk.json(&new, &import).await["publicOnlyVersions"], 2);
    desk.run(&new, "push @/new/home 3.jsonl", &[]).await.expect(3, &["--drop-private"]);
    desk.json(&new, "clone @/new/home partial").await;
    desk.json(&new, "push @/new/home 3.jsonl --drop-private").await;
    let key = desk.json(&new, "key show --data new").await["id"].take();
    desk.json(&new, &format!("pull partial --trust-key {}", key.as_str().unwrap())).await;
    desk.json(&new, "verify partial").await;
    desk.run(&new, &import, &[]).await.expect(6, &["is here already"]);
    desk.json(&new, "admin collection delete @/new/home --yes").await;

    assert_eq!(desk.json(&new, &format!("{import} --source-token {TOKEN}")).await["publicOnlyVersions"], 0);
    assert_eq!(
        desk.json(&new, "push @/new/home 3.jsonl").await["hash"],
        desk.json(&old, "push @/lab/data 3.jsonl").await["hash"]
    );
    desk.json(&new, "verify new").await;

    // A copy that has lost its head is not taken for an empty one.
    let id = desk.json(&old, "clone @/lab/data headless").await["id"].take();
    fs::remove_file(desk.0.path().join(format!("headless/collections/{}/head.json", id.as_str().unwrap())))
        .unwrap();
    desk.json(&new, "admin collection delete @/new/home --yes").await;
    assert_eq!(desk.json(&new, "import headless @/new/home").await["versions"], 3);
}
