#!/bin/sh
# Installs steerline from a git URL (this repository's HEAD) and from the archive that `cargo package`
# makes, deletes the unpacked sources, and has each installed binary do a job in another folder.
#
#   tests/install.sh [ARGUMENTS FOR cargo install, such as --debug]
#
# Both builds share CARGO_TARGET_DIR, which defaults to this repository's target folder.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${CARGO_TARGET_DIR:=$root/target}"
CARGO_TARGET_DIR=$(cd "$CARGO_TARGET_DIR" && pwd)
export CARGO_TARGET_DIR
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$root"

# Cargo would take an earlier build of steerline for this one, and compile nothing.
install_anew() {
    case " $* " in *" --debug "*) profile=dev ;; *) profile=release ;; esac
    cargo clean --locked --package steerline --profile "$profile"
    cargo install --locked "$@"
}

install_anew --git "file://$root" --root "$scratch/git" "$@" steerline

version=$(cargo pkgid | sed 's/.*[#@]//')
cargo package --locked --allow-dirty --no-verify
tar -xzf "$CARGO_TARGET_DIR/package/steerline-$version.crate" -C "$scratch"
install_anew --path "$scratch/steerline-$version" --root "$scratch/archive" "$@"
rm -rf "$scratch/steerline-$version"

for source in git archive; do
    STEERLINE_BINARY="$scratch/$source/bin/steerline" cargo test --locked --test it extensions::install:: >"$scratch/log" ||
        { cat "$scratch/log"; exit 1; }
    # A filter that matches no test succeeds too.
    grep -q 'ok\. 1 passed' "$scratch/log"
    echo "Installed from $source: works"
done
