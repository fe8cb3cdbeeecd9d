#!/usr/bin/env bash
# Checks that steerline and its tests compile for macOS. Linking would need Apple's SDK, so nothing is run.
# It needs micromamba, and installs Rust for that target, Zig and cargo-zigbuild under target/macos.
set -euo pipefail
cd "$(dirname "$0")/.."

target=aarch64-apple-darwin
tools=$PWD/target/macos/tools
if [[ ! -x $tools/bin/cargo-zigbuild ]]; then
    micromamba create --yes --prefix "$tools" --channel conda-forge rust=1.96 "rust-std-$target=1.96" python pip
    "$tools/bin/pip" install ziglang cargo-zigbuild
fi
PATH=$tools/bin:$PATH CARGO_TARGET_DIR=target/macos cargo-zigbuild check --locked --all-targets --target "$target"
