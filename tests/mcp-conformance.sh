#!/bin/sh
# Runs the client scenarios that MCP's official conformance suite requires for the 2025-11-25 protocol through the
# real binary. It needs Linux, npm, unshare and ip.
#
#   tests/mcp-conformance.sh
set -eu

cd "$(dirname "$0")/.."
suite=${CARGO_TARGET_DIR:-target}/mcp-conformance
mkdir -p "$suite"
# The suite needs Node 22, which the package `node` brings.
npm install --silent --prefix "$suite" @modelcontextprotocol/conformance@0.2.0-alpha.12 node@22
STEERLINE_CONFORMANCE=$(cd "$suite/node_modules" && pwd)
export STEERLINE_CONFORMANCE
cargo test --locked --test it --no-run

# The suite's servers listen on every interface, so they get a network that has only a loopback.
exec unshare --map-root-user --net sh -c \
    'ip link set lo up && exec cargo test --frozen --test it extensions::conformance -- --ignored --nocapture'
