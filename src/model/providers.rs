//! This module lists the providers that work without any config.

use crate::protocol::Api;

/// This says whose server it is. Servers that share a dialect still differ in details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    OpenAi,
    Anthropic,
    OpenRouter,
    Gemini,
    DeepSeek,
    Mistral,
    Ollama,
    LlamaCpp,
    Vllm,
    Unknown,
}

impl Vendor {
    pub fn is_hosted(self) -> bool {
        !matches!(self, Self::Ollama | Self::LlamaCpp | Self::Vllm | Self::Unknown)
    }
}

/// This describes a provider that steerline knows without any config.
pub struct BuiltInProvider {
    pub name: &'static str,
    pub vendor: Vendor,
    pub api: Api,
    pub base_url: &'static str,
    pub url_variable: &'static str,
    /// The first that is set holds the key.
    pub key_variables: &'static [&'static str],
    /// A first run picks this model. A self-hosted server has none, and is asked for its list.
    pub default_model: Option<&'static str>,
}

/// Holds a key for Anthropic that goes in `Authorization`, not in `x-api-key`.
pub const ANTHROPIC_BEARER_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";

pub const BUILT_IN: &[BuiltInProvider] = &[
    BuiltInProvider {
        name: "anthropic",
        vendor: Vendor::Anthropic,
        api: Api::Messages,
        base_url: "https://api.anthropic.com/v1",
        url_variable: "ANTHROPIC_BASE_URL",
        key_variables: &["ANTHROPIC_API_KEY", ANTHROPIC_BEARER_VARIABLE],
        default_model: Some("claude-sonnet-5-5"),
    },
    BuiltInProvider {
        name: "openai",
        vendor: Vendor::OpenAi,
        // On Chat, its newer models refuse tools together with reasoning.
        api: Api::Responses,
        base_url: "https://api.openai.com/v1",
        url_variable: "OPENAI_BASE_URL",
        key_variables: &["OPENAI_API_KEY"],
        default_model: Some("gpt-6.1-sol"),
    },
    BuiltInProvider {
        name: "openrouter",
        vendor: Vendor::OpenRouter,
        api: Api::Chat,
        base_url: "https://openrouter.ai/api/v1",
        url_variable: "OPENROUTER_BASE_URL",
        key_variables: &["OPENROUTER_API_KEY"],
        default_model: Some("anthropic/claude-sonnet-5.5"),
    },
    BuiltInProvider {
        name: "gemini",
        vendor: Vendor::Gemini,
        api: Api::Chat,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        url_variable: "GEMINI_BASE_URL",
        key_variables: &["GEMINI_API_KEY"],
        default_model: Some("gemini-3.5-flash"),
    },
    BuiltInProvider {
        name: "deepseek",
        vendor: Vendor::DeepSeek,
        api: Api::Chat,
        base_url: "https://api.deepseek.com",
        url_variable: "DEEPSEEK_BASE_URL",
        key_variables: &["DEEPSEEK_API_KEY"],
        default_model: Some("deepseek-v4-pro"),
    },
    BuiltInProvider {
        name: "mistral",
        vendor: Vendor::Mistral,
        api: Api::Chat,
        base_url: "https://api.mistral.ai/v1",
        url_variable: "MISTRAL_BASE_URL",
        key_variables: &["MISTRAL_API_KEY"],
        default_model: Some("mistral-medium-latest"),
    },
    BuiltInProvider {
        name: "ollama",
        vendor: Vendor::Ollama,
        api: Api::Chat,
        base_url: "http://127.0.0.1:11434/v1",
        url_variable: "OLLAMA_HOST",
        key_variables: &[],
        default_model: None,
    },
    BuiltInProvider {
        name: "llamacpp",
        vendor: Vendor::LlamaCpp,
        api: Api::Chat,
        base_url: "http://127.0.0.1:8080/v1",
        url_variable: "LLAMACPP_BASE_URL",
        key_variables: &["LLAMA_API_KEY"],
        default_model: None,
    },
    BuiltInProvider {
        name: "vllm",
        vendor: Vendor::Vllm,
        api: Api::Chat,
        base_url: "http://127.0.0.1:8000/v1",
        url_variable: "VLLM_BASE_URL",
        key_variables: &["VLLM_API_KEY"],
        default_model: None,
    },
];

pub fn named(name: &str) -> Option<&'static BuiltInProvider> {
    BUILT_IN.iter().find(|provider| provider.name == name)
}

/// The hosted provider at this address, whatever the user calls it.
pub fn hosted_at(url: &url::Url) -> Option<&'static BuiltInProvider> {
    let host = url.host_str()?;
    BUILT_IN.iter().find(|provider| provider.vendor.is_hosted() && provider.base_url.split('/').nth(2) == Some(host))
}

impl BuiltInProvider {
    /// The base URL that a value of `url_variable` stands for, as the vendor's own clients read it.
    pub fn base_url_from(&self, value: &str) -> String {
        let mut url = value.trim_end_matches('/').to_owned();
        if self.vendor == Vendor::Ollama && !url.contains("://") {
            let host = if url.starts_with(':') { "127.0.0.1" } else { "" };
            let has_port = url.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
            url = format!("http://{host}{url}{}", if has_port { "" } else { ":11434" });
        }
        let has_path = url.matches('/').count() > 2;
        let lacks_version = match self.vendor {
            Vendor::Anthropic | Vendor::Ollama => !url.ends_with("/v1"),
            Vendor::LlamaCpp | Vendor::Vllm => !has_path,
            _ => false,
        };
        if lacks_version { url + "/v1" } else { url }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn url_variables_are_read_as_their_vendors_read_them() {
        for (provider, value, url) in [
            ("ollama", "box", "http://box:11434/v1"),
            ("ollama", ":9", "http://127.0.0.1:9/v1"),
            ("ollama", "[::1]", "http://[::1]:11434/v1"),
            ("ollama", "https://box/", "https://box/v1"),
            ("anthropic", "https://box/claude", "https://box/claude/v1"),
            ("anthropic", "https://box/v1/", "https://box/v1"),
            ("openai", "https://box/v2", "https://box/v2"),
            ("vllm", "http://box:1", "http://box:1/v1"),
        ] {
            assert_eq!(named(provider).unwrap().base_url_from(value), url);
        }
    }
}
