//! These tests check that the ledger survives concurrent and killed writers, and notices damage.

use std::fs;

use blindgate_contract::step::Stage;

use super::*;
use crate::git::Origin;
use crate::policy::testing::proposed;
use crate::policy::{Admission, Rules};

/// Starts a round that never ends, and returns its number unless the rules refuse it.
async fn start(ledger: &mut Ledger, tree: &str) -> Result<usize, Failure> {
    let rules = Rules::parse(None).unwrap();
    let decide = |history: &History, now| {
        let start = history.place(proposed("a/x", tree, Stage::System));
        assert_eq!(history.admit(&start, &rules, now).map_err(Failure::Refused)?, Admission::Play);
        Ok((Some(Event::Start(start.clone().into())), start.execution))
    };
    ledger.append(&[Vec::new(), tree.into()], decide).await
}

async fn of_three() -> (tempfile::TempDir, Files) {
    let state = tempfile::tempdir().unwrap();
    let mut ledger = Ledger::open(state.path()).unwrap();
    for tree in ["one", "two", "three"] {
        start(&mut ledger, tree).await.unwrap();
    }
    let files = Files::new(state.path());
    (state, files)
}

#[track_caller]
fn assert_damaged(state: &Path, problem: &str) {
    let failure = Ledger::open(state).err().map(|failure| failure.to_string());
    assert!(failure.as_ref().is_some_and(|text| text.contains(problem)), "{failure:?}");
}

#[test]
fn writers_at_the_same_moment_share_one_chain_and_one_limit() {
    let state = tempfile::tempdir().unwrap();
    let barrier = std::sync::Barrier::new(8);
    let writer = |name: usize| {
        let mut ledger = Ledger::open(state.path()).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        barrier.wait();
        [0, 1, 2].map(|turn| runtime.block_on(start(&mut ledger, &format!("{name} {turn}"))))
    };
    let answers = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|name| scope.spawn(move || writer(name))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
    });
    let mut numbers: Vec<_> = answers.iter().flatten().copied().collect();
    numbers.sort_unstable();
    assert_eq!(numbers, (1..=12).collect::<Vec<_>>());
    assert!(answers.iter().all(|it| matches!(it, Ok(_) | Err(Failure::Refused(_)))), "{answers:?}");
    assert_eq!(Ledger::open(state.path()).unwrap().entries(), 12);
}

#[tokio::test]
async fn any_changed_byte_is_noticed() {
    let (state, files) = of_three().await;
    for number in [1, 3] {
        let (path, whole) = (files.entry_path(number), files.entry(number).unwrap().unwrap());
        for index in (0..whole.len()).step_by(7).chain([whole.len() - 1]) {
            let mut changed = whole.clone();
            changed[index] ^= 1;
            fs::write(&path, changed).unwrap();
            assert_damaged(state.path(), &format!("000000{number}.jsonl does not match"));
        }
        fs::write(path, whole).unwrap();
    }
}

#[tokio::test]
async fn a_dropped_moved_or_rewritten_entry_is_noticed() {
    let (state, files) = of_three().await;
    let (second, third) = (files.entry(2).unwrap().unwrap(), files.entry(3).unwrap().unwrap());
    fs::remove_file(files.entry_path(2)).unwrap();
    assert_damaged(state.path(), "0000002.jsonl is missing");
    fs::write(files.entry_path(2), third).unwrap();
    assert_damaged(state.path(), "0000002.jsonl does not follow");
    let mut entry: Entry = serde_json::from_slice(files::unseal(&second).unwrap().0).unwrap();
    entry.time = Timestamp::UNIX_EPOCH;
    fs::write(files.entry_path(2), files::seal(&entry).unwrap()).unwrap();
    assert_damaged(state.path(), "0000003.jsonl does not follow");
    entry.format += 1;
    fs::write(files.entry_path(2), files::seal(&entry).unwrap()).unwrap();
    assert_damaged(state.path(), "use a later release");
}

#[tokio::test]
async fn a_changed_object_is_noticed() {
    let (state, files) = of_three().await;
    let ledger = Ledger::open(state.path()).unwrap();
    assert_eq!(ledger.check_objects().await.unwrap(), 1);
    fs::write(files.object_path(&Digest::of("")), "x").unwrap();
    assert!(ledger.check_objects().await.unwrap_err().to_string().contains("missing or changed"));
}

#[tokio::test]
async fn what_a_killed_writer_leaves_does_no_harm() {
    let (state, files) = of_three().await;
    fs::write(files.entry_path(4).with_file_name(".tmpAbCdEf"), "{\"format\":1,\"num").unwrap();
    assert_eq!(start(&mut Ledger::open(state.path()).unwrap(), "four").await.unwrap(), 4);
}

#[tokio::test]
async fn on_a_branch_a_writer_that_is_behind_reads_on_and_loses_nothing() {
    let remote = tempfile::tempdir().unwrap();
    let mut init = std::process::Command::new("git");
    assert!(
        init.args(["init", "--quiet", "--bare"]).arg(remote.path()).status().unwrap().success()
    );
    let origin = Origin::of_the_user(remote.path().to_str().unwrap());
    let open = async || Ledger::on(GitBranch::new(&origin, "ledger").await.unwrap()).await.unwrap();
    let mut writers = [open().await, open().await];
    for number in 1..=4 {
        assert_eq!(start(&mut writers[number % 2], &number.to_string()).await.unwrap(), number);
    }
    let reader = open().await;
    assert!(!reader.files.object_path(&Digest::of("2")).exists());
    for number in 1..=4 {
        let text = number.to_string();
        assert_eq!(reader.object(&Digest::of(&text)).await.unwrap(), text.as_bytes());
    }
    assert_eq!((reader.entries(), reader.check_objects().await.unwrap()), (4, 1));
}
