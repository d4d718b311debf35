//! `underlay demo --serve`.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use underlay_testkit::http::{Reply, plain};

use super::process::underlay;

#[tokio::test]
async fn the_demo_stays_up_to_be_browsed_and_then_leaves_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let mut command = underlay("demo");
    command.args(["--records", "600", "--serve"]).env("TMPDIR", scratch.path());
    let mut demo = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(demo.stderr.take().unwrap()).lines().map(Result::unwrap);
    let invitation = said.find(|line| line.starts_with("Browse")).unwrap();
    let url = invitation.split(' ').find(|word| word.starts_with("http://")).unwrap();
    let page = Reply::try_to(plain().get(format!("{url}/records"))).await;
    Command::new("sh").arg("-c").arg(format!("kill -INT {}", demo.id())).status().unwrap();
    assert!(demo.wait().unwrap().success());
    assert!(String::from_utf8_lossy(&page.unwrap().bytes).contains("1–50 of 600"));
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
