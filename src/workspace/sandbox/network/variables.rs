//! Sets the environment variables that send a command's programs through the proxy.

use crate::workspace::process::ProcessSpec;

/// npm, Yarn, Cargo and pip prefer their own variables and config files, which may name the user's proxy.
const PROXY_VARIABLES: [&str; 10] = [
    "http_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
    "CARGO_HTTP_PROXY",
    "PIP_PROXY",
];
const EXCEPTION_VARIABLES: [&str; 3] = ["no_proxy", "NO_PROXY", "npm_config_noproxy"];
/// Our proxy follows the user's settings itself, and a command can't reach the proxy that they name.
const REMOVED_VARIABLES: [&str; 5] =
    ["all_proxy", "ALL_PROXY", "NPM_CONFIG_PROXY", "NPM_CONFIG_HTTPS_PROXY", "NPM_CONFIG_NOPROXY"];
/// These names mean the servers that commands have started.
const LOOPBACK: [&str; 4] = ["localhost", "127.0.0.1", "0.0.0.0", "::1"];
const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

/// Without a port there is no proxy, and the user's variables are only taken away.
pub fn for_proxy(spec: ProcessSpec, port: Option<u16>) -> ProcessSpec {
    let spec = REMOVED_VARIABLES.into_iter().fold(spec, ProcessSpec::without_env);
    let Some(port) = port else { return PROXY_VARIABLES.into_iter().fold(spec, ProcessSpec::without_env) };
    let (proxy, exceptions) = (format!("http://127.0.0.1:{port}"), LOOPBACK.join(","));
    let spec = PROXY_VARIABLES.into_iter().fold(spec, |spec, name| spec.env(name, &proxy));
    let spec = EXCEPTION_VARIABLES.into_iter().fold(spec, |spec, name| spec.env(name, &exceptions));

    // The JVM reads none of these. Of two values for a property it takes the later.
    let mut java = std::env::var_os(JAVA_OPTIONS).unwrap_or_default();
    for scheme in ["http", "https"] {
        java.push(format!(" -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"));
    }
    spec.env(JAVA_OPTIONS, java).env("NODE_USE_ENV_PROXY", "1")
}
