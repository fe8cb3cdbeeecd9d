//! This module chooses the weights to run: those that the user names, or the best that fit this machine's memory.

use std::fmt;
use std::path::PathBuf;

use super::error::LocalError;
use super::progress::size_in_words;
use crate::config::Paths;

const GIB: u64 = 1 << 30;
const DEFAULT_QUANT: &str = "Q4_K_M";

/// The least memory, the repository, and the size of its `Q4_K_M`, best first. All are Apache-2.0, trained for tools
/// and code, and leave room for a long context and the user's own programs.
const DEFAULTS: &[(u64, &str, u64)] = &[
    (30 * GIB, "unsloth/Qwen3.6-35B-A3B-GGUF", 22_134_528_992),
    (14 * GIB, "unsloth/Qwen3.5-9B-GGUF", 5_680_522_464),
    (7 * GIB, "unsloth/Qwen3.5-4B-GGUF", 2_740_937_888),
    (0, "unsloth/Qwen3.5-2B-GGUF", 1_280_835_840),
];

/// This says where the weights come from.
pub enum WeightsSource {
    File(PathBuf),
    Hub(HubWeights),
}

/// This names weights on Hugging Face.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HubWeights {
    pub repository: String,
    /// A file's name, or a part of one such as its quantisation.
    pub file: Option<String>,
    /// The size is known in advance only for the default models.
    bytes: Option<u64>,
}

impl WeightsSource {
    pub fn of(setting: Option<&str>, paths: &Paths) -> Result<Self, LocalError> {
        let Some(text) = setting.map(str::trim).filter(|text| !text.is_empty()) else {
            return Ok(Self::Hub(HubWeights::fitting(memory())));
        };
        let path = paths.expand(text);
        if path.is_file() {
            return Ok(Self::File(path));
        }
        HubWeights::parse(text).map(Self::Hub).ok_or_else(|| LocalError::BadSource(text.to_owned()))
    }
}

impl HubWeights {
    fn fitting(memory: u64) -> Self {
        let index = DEFAULTS.iter().position(|(least, ..)| memory >= *least).unwrap_or(DEFAULTS.len() - 1);
        let (_, repository, bytes) = DEFAULTS[index];
        Self { repository: repository.to_owned(), file: None, bytes: Some(bytes) }
    }

    fn parse(text: &str) -> Option<Self> {
        let text =
            ["https://", "huggingface.co/", "hf.co/"].iter().fold(text, |text, lead| text.trim_start_matches(lead));
        let (owner, rest) = text.trim_end_matches('/').split_once('/')?;
        let (name, file) = rest.split_once([':', '/']).map_or((rest, None), |(name, file)| (name, Some(file)));
        let file = file.map(|file| file.trim_start_matches("blob/main/").trim_start_matches("resolve/main/"));
        let is_name = |part: &str| {
            part.starts_with(char::is_alphanumeric) && part.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        };
        let is_repository = is_name(owner) && is_name(name) && !name.ends_with(".gguf");
        is_repository.then(|| Self {
            repository: format!("{owner}/{name}"),
            file: file.map(str::to_owned),
            bytes: None,
        })
    }

    /// Picks the weights from a repository's files. A split model has several, which are returned in order.
    pub fn pick(&self, mut files: Vec<String>) -> Result<Vec<String>, LocalError> {
        // A projector is for images, and is no model by itself.
        files.retain(|file| file.ends_with(".gguf") && !file.contains("mmproj") && !file.contains(".."));
        files.sort_by_key(|file| (file.len(), file.clone()));
        let like = |part: &str| files.iter().find(|file| file.to_lowercase().contains(&part.to_lowercase()));
        let found = match &self.file {
            Some(part) => like(part),
            None => [DEFAULT_QUANT, "Q4", "Q5", "Q6", "Q8", ""].into_iter().find_map(like),
        };
        let missing = || LocalError::NoWeights { repository: self.repository.clone(), wanted: self.file.clone() };
        let found = found.ok_or_else(missing)?;
        Ok(files.iter().filter(|file| stem(file) == stem(found)).cloned().collect())
    }
}

impl fmt::Display for HubWeights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.repository)?;
        self.bytes.map_or(Ok(()), |bytes| write!(f, " ({})", size_in_words(bytes)))
    }
}

/// A file's name without `.gguf`, and without `-00001-of-00003` if it is a part.
pub fn stem(file: &str) -> &str {
    let name = file.trim_end_matches(".gguf");
    let is_count = |text: &str| text.len() == 5 && text.chars().all(|c| c.is_ascii_digit());
    match name.rsplitn(4, '-').collect::<Vec<_>>()[..] {
        [parts, "of", part, stem] if is_count(parts) && is_count(part) => stem,
        _ => name,
    }
}

/// The usable memory in bytes. A container may have less than its machine.
fn memory() -> u64 {
    // SAFETY: sysconf takes no pointer, and reports a name that it doesn't know as -1.
    let (pages, page_size) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    let machine = u64::try_from(pages.saturating_mul(page_size)).unwrap_or(0);
    let limit = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    limit.map_or(machine, |limit| machine.min(limit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_leaves_memory_to_spare() {
        for gibibytes in [4, 8, 16, 32, 128] {
            let memory = gibibytes * GIB * 96 / 100;
            assert!(HubWeights::fitting(memory).bytes.unwrap() < memory * 7 / 10);
        }
        assert_eq!(HubWeights::fitting(16 * GIB).to_string(), "unsloth/Qwen3.5-9B-GGUF (5.7 GB)");
    }

    #[test]
    fn a_setting_picks_its_files() {
        let files = ["mmproj-Q4_K_M.gguf", "m-Q4_K_M.gguf", "Q8/m-00002-of-00002.gguf", "Q8/m-00001-of-00002.gguf"];
        let pick = |text| HubWeights::parse(text).unwrap().pick(files.map(String::from).into()).ok();
        assert_eq!(pick("a/b").unwrap(), ["m-Q4_K_M.gguf"]);
        assert_eq!(pick("https://huggingface.co/a/b/blob/main/m-Q4_K_M.gguf").unwrap(), ["m-Q4_K_M.gguf"]);
        assert_eq!(pick("a/b:q8").unwrap(), ["Q8/m-00001-of-00002.gguf", "Q8/m-00002-of-00002.gguf"]);
        assert_eq!(pick("a/b:Q2"), None);
    }

    #[test]
    fn a_missing_file_is_not_taken_for_a_repository() {
        for text in ["m.gguf", "models/m.gguf", "/models/a/m.gguf", "./a/m.gguf", "~/a/m.gguf"] {
            assert_eq!(HubWeights::parse(text), None, "{text}");
        }
    }
}
