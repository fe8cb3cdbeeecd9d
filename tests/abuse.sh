#!/usr/bin/env bash
# Runs the abuse tests at full size. Usage: tests/abuse.sh [interrupts] [kills] [faults] [parsers] [interleavings]
#
# With no part named, all run. ABUSE_SEED repeats a run's choices, ABUSE_JOBS sets how many steerlines or engines run at
# once, and ABUSE_BINARY names one in place of a release build. The counts below can be set in the same way.
set -euo pipefail
cd "$(dirname "$0")/.."

export ABUSE_SEED=${ABUSE_SEED:-$RANDOM} ABUSE_JOBS=${ABUSE_JOBS:-12}
export ABUSE_INTERRUPTS=${ABUSE_INTERRUPTS:-10000} ABUSE_KILLS=${ABUSE_KILLS:-1000}
export ABUSE_FAULTS=${ABUSE_FAULTS:-1000} ABUSE_STREAMS=${ABUSE_STREAMS:-10000}
parser_cases=${ABUSE_PARSER_CASES:-10000} interleavings=${ABUSE_INTERLEAVINGS:-100000}

abuse() {
    if [ -z "${ABUSE_BINARY:-}" ]; then
        cargo build --release --locked
        ABUSE_BINARY=${CARGO_TARGET_DIR:-target}/release/steerline
    fi
    ABUSE_BINARY=$(realpath "$ABUSE_BINARY") \
        cargo test --locked --test it -- --include-ignored --nocapture --test-threads 1 "$@"
}

properties() {
    PROPTEST_CASES=$1 PROPTEST_MAX_GLOBAL_REJECTS=$1 PROPTEST_RNG_SEED=$ABUSE_SEED \
        cargo test --locked --bin steerline -- "${@:2}"
}

# A case mostly waits, so they are shared out among jobs, each with a seed of its own.
interleave() {
    local job pids=() status=0
    for job in $(seq "$ABUSE_JOBS"); do
        ABUSE_SEED=$((ABUSE_SEED + job)) properties $(((interleavings + ABUSE_JOBS - 1) / ABUSE_JOBS)) interleavings &
        pids+=($!)
    done
    for job in "${pids[@]}"; do wait "$job" || status=$?; done
    return "$status"
}

echo "ABUSE_SEED=$ABUSE_SEED"
[ $# -gt 0 ] || set -- interrupts kills faults parsers interleavings
for part; do
    case $part in
    interrupts | kills) abuse "abuse::$part" ;;
    faults) abuse abuse:: --skip abuse::interrupts --skip abuse::kills ;;
    parsers) properties "$parser_cases" terminal::keys session::log tools:: guard:: input::answer front_matter render:: ;;
    interleavings) interleave ;;
    *)
        echo "There is no part named $part. $(sed -n '2s/.*Usage/Usage/p' tests/abuse.sh)" >&2
        exit 2
        ;;
    esac
done
