#!/usr/bin/env bash
# Runs the sandbox's tests in every tier, or in the tiers given. As root it runs them as an ordinary user too.
# tests/it/sandbox/site.rs explains the words of a tier. A tier that this kernel can't offer fails.
set -euo pipefail
cd "$(dirname "$0")/.."

tiers=("$@")
if [[ $# == 0 ]]; then
    tiers=("" no-landlock no-namespaces no-namespaces,no-getfd,landlock-4)
    for version in 1 2 3 4 5 6 7 8; do
        tiers+=("landlock-$version" "no-namespaces,landlock-$version")
    done
fi
users=("")
[[ $EUID != 0 ]] || users+=(nobody)

for tier in "${tiers[@]}"; do
    for user in "${users[@]}"; do
        # These need toolchains that another user may not reach, and take long.
        skipped=(the_usual_test_runners)
        [[ -z $user && $tier != *landlock-* ]] || skipped+=(the_usual_clients)
        # These set their own tier, so once is enough.
        [[ -z $tier$user ]] || skipped+=(missing:: is_mapped_to_another no_server_is_opened)
        [[ -z $tier$user && $EUID == 0 ]] || skipped+=(another_user)
        [[ $tier != *no-namespaces* ]] || skipped+=(mounts::)
        [[ $tier != *landlock-* ]] || skipped+=(sandbox::git::)
        echo "== ${tier:-everything}, as ${user:-this user}"
        STEERLINE_TEST_TIER="$tier,$user" cargo test --locked --quiet --test it sandbox:: -- --ignored "${skipped[@]/#/--skip=}"
    done
done
