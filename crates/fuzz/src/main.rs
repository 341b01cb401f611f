//! Feeds bytes to one of blindgate's parsers, which must neither panic nor break its own rules.
//!
//! `FUZZ_TARGET` names the parser. `scripts/fuzz` builds this with libFuzzer, which makes the bytes up.
//! Without it, they come from standard input. The tests feed each parser its folder of `corpus/`.
#![cfg_attr(fuzzing, no_main)]

mod targets;

use std::sync::LazyLock;

use targets::{TARGETS, Target};

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|it| it.0 == name);
    found.unwrap_or_else(|| panic!("set FUZZ_TARGET to one of {:?}", TARGETS.map(|it| it.0))).1
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    CHOSEN(bytes);
});

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)?;
    CHOSEN(&bytes);
    Ok(())
}

#[test]
fn each_parser_survives_its_corpus_and_accepts_some_of_it() {
    for (name, target) in TARGETS {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
        let inputs =
            folder.read_dir().unwrap().map(|it| std::fs::read(it.unwrap().path()).unwrap());
        assert!(inputs.filter(|it| target(it).is_some()).count() > 0, "{name}");
    }
}
