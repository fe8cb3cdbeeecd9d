//! Chooses the kernel features that a sandbox is built from, and says what is weaker without the others.

use crate::workspace::process::{SandboxTier, can_broker, landlock_version};

/// Limits the version of Landlock that is used, to show how steerline behaves on an older kernel.
const MAX_LANDLOCK: &str = "STEERLINE_MAX_LANDLOCK";

const HOW_TO_GET_NAMESPACES: &str = "For the whole sandbox, allow user namespaces: on Ubuntu with an AppArmor profile \
    for steerline that grants `userns`, and in Docker with `--security-opt seccomp=unconfined --security-opt \
    apparmor=unconfined`";
const HOW_TO_GET_A_BROKER: &str = "steerline can't follow commands' system calls, which needs kernel.yama.ptrace_scope \
    below 2 and no other seccomp listener above it";

/// Returns the tiers to try, best first. Whether namespaces work shows only when they are used.
pub fn candidates() -> Vec<SandboxTier> {
    let limit = std::env::var(MAX_LANDLOCK).ok().and_then(|limit| limit.parse().ok());
    let landlock = landlock_version().min(limit.unwrap_or(u8::MAX));
    let both = SandboxTier { namespaces: true, landlock, broker: can_broker() };
    // The first Landlock forbids moving a file to another folder, which is too high a price where mounts can do its job.
    let with_landlock = both.landlock_allows_moves().then_some(both);
    let without_namespaces = (landlock > 0).then_some(SandboxTier { namespaces: false, ..both });
    with_landlock.into_iter().chain([SandboxTier { landlock: 0, ..both }]).chain(without_namespaces).collect()
}

/// Returns what is weaker in this tier than in the best one.
pub fn weaknesses(tier: SandboxTier) -> Option<String> {
    let all = [
        (!tier.namespaces, "protected paths are put back when they change instead of being read-only"),
        (!tier.namespaces && tier.broker, "other programs can reach the servers that commands start"),
        (!tier.namespaces && tier.broker, "commands have no UDP"),
        (!tier.namespaces && !tier.landlock_allows_moves(), "commands can't rename a file into another folder"),
        (!tier.broker && !tier.landlock_stops_unix_sockets(), "commands can't use Unix sockets"),
        (!tier.broker && tier.namespaces, "no port is opened between commands and the host"),
        (!tier.broker && !tier.namespaces, "commands have no loopback and no proxy"),
    ];
    let found: Vec<_> = all.into_iter().filter_map(|(applies, what)| applies.then_some(what)).collect();
    (!found.is_empty()).then(|| found.join("; "))
}

/// Describes a tier for `doctor`. It is an error if the tier is weaker than the best one.
pub fn report(tier: SandboxTier, network: bool) -> Result<String, String> {
    let parts = match (tier.landlock, tier.namespaces) {
        (0, _) => "seccomp and namespaces".to_owned(),
        (version, true) => format!("Landlock {version}, seccomp and namespaces"),
        (version, false) => format!("Landlock {version} and seccomp"),
    };
    let network = if network { "the network is open" } else { "each new host asks" };
    let enforced = format!("{parts} are enforced; {network}");
    let Some(weaker) = weaknesses(tier) else { return Ok(enforced) };
    let remedies = [(!tier.namespaces).then_some(HOW_TO_GET_NAMESPACES), (!tier.broker).then_some(HOW_TO_GET_A_BROKER)];
    Err(format!("{enforced}. Here {weaker}. {}.", remedies.into_iter().flatten().collect::<Vec<_>>().join(". ")))
}
