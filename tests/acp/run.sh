#!/bin/sh
# Judges `steerline acp` with the protocol's Python SDK as the client, and with acplint. It needs Python 3.11 and GNU sed.
#
#   tests/acp/run.sh
set -eu

cd "$(dirname "$0")/../.."
judges=${CARGO_TARGET_DIR:-target}/acp-judges
python3 -m venv "$judges"
"$judges/bin/pip" install --quiet agent-client-protocol==1.2.0 acplint==0.1.0
STEERLINE_ACP_JUDGES=$(cd "$judges" && pwd)
export STEERLINE_ACP_JUDGES
exec cargo test --locked --test it editors::judges -- --ignored --nocapture
