#!/usr/bin/env bash
# Checks what .ci/release has built. Each package for this machine is installed outside the checkout, and does a job
# there with no Rust on the PATH. A binary for another processor is only inspected. It needs readelf.
set -euo pipefail
cd "$(dirname "$0")/.."
packages=$PWD/target/packages
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

(cd "$packages" && sha256sum --check --quiet SHA256SUMS)
for tarball in "$packages"/*.tar.gz; do
    tar -xzf "$tarball" -C "$scratch"
    folder=$scratch/$(basename "$tarball" .tar.gz)
    [[ -s $folder/man/man1/steerline.1 && -s $folder/completions/steerline.bash ]]
    machine=$(readelf -h "$folder/steerline" | sed -n 's/ *Machine: *//p')
    glibc=$(readelf -V "$folder/steerline" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
    [[ $(printf '%s\n' "$glibc" GLIBC_2.28 | sort -V | tail -n 1) == GLIBC_2.28 ]]
    echo "$(basename "$tarball"): $machine, needs $glibc"
done

python3 -m venv "$scratch/tools"
"$scratch/tools/bin/pip" install -q pipx uv
wheel=$(echo "$packages"/*"$(uname -m)".whl)
PIPX_HOME=$scratch/pipx PIPX_BIN_DIR=$scratch/by-pipx PIPX_MAN_DIR=$scratch/man "$scratch/tools/bin/pipx" install -q "$wheel"
UV_TOOL_DIR=$scratch/uv UV_TOOL_BIN_DIR=$scratch/by-uv "$scratch/tools/bin/uv" tool install -q --no-cache "$wheel"

tests=$(cargo test --locked --test it --no-run 2>&1 | sed -n 's/.*Executable.*(\(.*\))/\1/p')
for binary in "$scratch"/steerline-*-"$(uname -m)"-linux/steerline "$scratch"/by-{pipx,uv}/steerline; do
    PATH=/usr/bin:/bin STEERLINE_BINARY=$binary "$tests" extensions::install:: >"$scratch/log" || { cat "$scratch/log"; exit 1; }
    # A filter that matches no test succeeds too.
    grep -q 'ok\. 1 passed' "$scratch/log"
    echo "${binary#"$scratch"/}: works"
done
