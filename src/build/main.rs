//! The build script: links a release so that it starts fast and holds few pages.
//!
//! Linux maps 64 KiB of a program at each fault, so a start that runs a twentieth of the code, scattered, holds nearly
//! all of it in memory. So what runs every day is put together. Each option is tried on a small program first, and left
//! out if it fails there.

use std::env;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Patterns for the starts of symbols. One that is out of date matches nothing, which costs only memory.
const HOT: &str = include_str!("hot.txt");
/// The table of relocations is read at each start, and this makes it a fiftieth of the size.
const PACK_RELOCATIONS: &str = "-Wl,-z,pack-relative-relocs";
/// One shared library less to load.
const OWN_UNWINDER: &str = "-Wl,--push-state,--whole-archive,-l:libgcc_eh.a,--pop-state";
const TRIAL: &str = "fn main() { std::panic::catch_unwind(|| panic!()).unwrap_err(); }";

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=src/build");
    let is_native = variable("HOST") == variable("TARGET");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" || !is_native {
        return Ok(());
    }
    let folder = PathBuf::from(variable("OUT_DIR"));
    let script = folder.join("hot.ld");
    std::fs::write(&script, linker_script())?;
    std::fs::write(folder.join("trial.rs"), TRIAL)?;
    for option in [&format!("-T{}", script.display()), PACK_RELOCATIONS, OWN_UNWINDER] {
        if links_and_runs(option, &folder) {
            println!("cargo::rustc-link-arg-bins={option}");
        }
    }
    Ok(())
}

fn linker_script() -> String {
    let mut script = "SECTIONS { .text.hot : {\n".to_owned();
    for symbol in HOT.lines().filter(|line| !line.starts_with('#')) {
        let _ = writeln!(script, "*(.text.{symbol}* .text.unlikely.{symbol}*)");
    }
    script + "} } INSERT BEFORE .text;\n"
}

fn links_and_runs(option: &str, folder: &Path) -> bool {
    let succeeds = |command: &mut Command| command.current_dir(folder).output().is_ok_and(|run| run.status.success());
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["trial.rs", &format!("-Clink-arg={option}")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    succeeds(&mut rustc) && succeeds(&mut Command::new(folder.join("trial")))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
