#!/usr/bin/env bash
# Checks every kind of request against the vendors' Python SDKs. It needs Python 3.11, Node and npm, and installs the
# SDKs and the mock server under target/wire. Give it a binary, or it builds one.
set -euo pipefail
binary=${1:+$(realpath "$1")}
cd "$(dirname "$0")/../.."
tools=$PWD/target/wire

[[ -d $tools/venv ]] || python3 -m venv "$tools/venv"
"$tools/venv/bin/pip" install --quiet --disable-pip-version-check anthropic==2.25.0 openai==3.76.1
npm install --silent --ignore-scripts --prefix "$tools" @copilotkit/aimock@1.44.0
[[ $binary ]] || cargo build --locked
exec "$tools/venv/bin/python" -m tests.wire "${binary:-$PWD/target/debug/steerline}" "$tools"
