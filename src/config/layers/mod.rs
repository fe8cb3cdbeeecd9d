//! This module reads the user's config, then applies the project's over it, and the environment over both.

mod stray;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{Config, ConfigError, FileLine, MAX_FILE_BYTES, Paths, PermissionsConfig, keys, variable};
use crate::protocol::Delivery;
use crate::util::disk;

type SpannedTable<'a> = Spanned<DeTable<'a>>;

/// Returns the settings, and warnings about them. A project that is not trusted gives only its deny and ask rules.
pub fn load(paths: &Paths, project_trusted: bool) -> Result<(Config, Vec<String>), ConfigError> {
    let mut warnings = Vec::new();
    let user = ConfigLayer::read(&paths.config_file, &mut warnings)?;
    let project = ConfigLayer::read(&paths.project_config(), &mut warnings)?;
    let mut config = combine(&user, &project, project_trusted, &mut warnings)?;
    if let Some(model) = variable("STEERLINE_MODEL") {
        config.model = Some(model);
    }
    if let Some(mode) = variable("STEERLINE_MODE") {
        config.permissions.mode =
            mode.parse().map_err(|cause| ConfigError::Variable { name: "STEERLINE_MODE", cause })?;
    }
    Ok((config, warnings))
}

fn combine(
    user: &ConfigLayer,
    project: &ConfigLayer,
    trusted: bool,
    warnings: &mut Vec<String>,
) -> Result<Config, ConfigError> {
    let mut table = user.check(user.parse()?, warnings)?;
    let mut over = project.parse()?;
    if !trusted {
        keep_only_restrictions(over.get_mut());
    }
    overlay(table.get_mut(), project.check(over, warnings)?.into_inner(), &[]);
    let mut config = Config::deserialize(Deserializer::from(table)).map_err(|error| project.invalid(&error))?;
    for ConfigLayer { path, text } in [user, project] {
        for key in stray::adopt_rules(text, &mut config.permissions) {
            warnings.push(format!("{}: the rules of `{key}` are still enforced", path.display()));
        }
    }
    Ok(config)
}

/// Unknown keys are kept too, so that a misspelt `deny` still gets a warning.
fn keep_only_restrictions(table: &mut DeTable) {
    for key in keys::fields::<Config>().iter().filter(|key| **key != "permissions") {
        table.remove(*key);
    }
    if let Some(DeValue::Table(permissions)) = table.get_mut("permissions").map(Spanned::get_mut) {
        for key in keys::fields::<PermissionsConfig>().iter().filter(|key| !matches!(**key, "deny" | "ask")) {
            permissions.remove(*key);
        }
    }
}

fn overlay<'a>(base: &mut DeTable<'a>, over: DeTable<'a>, path: &[&str]) {
    for (key, value) in over {
        let path = [path, &[key.get_ref()]].concat();
        // Half of one server's definition and half of another's would describe neither.
        let is_replaced_whole = matches!(path[..], ["mcp", _]);
        let is_appended = matches!(path[..], ["permissions" | "sandbox" | "hooks", _]);
        let span = value.span();
        match (base.get_mut(&key).map(Spanned::get_mut), value.into_inner()) {
            (Some(DeValue::Table(base)), DeValue::Table(over)) if !is_replaced_whole => overlay(base, over, &path),
            (Some(DeValue::Array(base)), DeValue::Array(over)) if is_appended => {
                over.into_iter().for_each(|item| base.push(item));
            }
            (_, value) => drop(base.insert(key, Spanned::new(span, value))),
        }
    }
}

/// A layer is the text of one config file. A missing file is an empty layer.
struct ConfigLayer {
    path: PathBuf,
    text: String,
}

impl ConfigLayer {
    fn read(path: &Path, warnings: &mut Vec<String>) -> Result<Self, ConfigError> {
        let bytes = match disk::read_limited(path, MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(_) if path == Path::new("/dev/null") => Vec::new(),
            Err(cause) if disk::is_missing(&cause) => Vec::new(),
            Err(cause) => return Err(ConfigError::Unreadable { path: path.to_owned(), cause }),
        };
        let (text, warning) = super::decode(&bytes);
        warnings.extend(warning.map(|warning| format!("{}: {warning}", path.display())));
        Ok(Self { path: path.to_owned(), text })
    }

    fn parse(&self) -> Result<SpannedTable<'_>, ConfigError> {
        DeTable::parse(&self.text).map_err(|error| {
            let location = FileLine::new(&self.path, &self.text, error.span());
            let note = crate::util::text::lookalike_note(&self.text, location.line);
            ConfigError::invalid(location, &format!("{}{note}", error.message().trim()))
        })
    }

    /// Validates this file before it is merged, while its errors can still be traced to their lines.
    fn check<'a>(
        &self,
        mut table: SpannedTable<'a>,
        warnings: &mut Vec<String>,
    ) -> Result<SpannedTable<'a>, ConfigError> {
        warnings.extend(self.reset_bad_followup_behavior(table.get_mut()));
        let mut unknown = Vec::new();
        serde_ignored::deserialize::<_, _, Config>(Deserializer::from(table.clone()), |path| {
            unknown.push(keys::segments(&path));
        })
        .map_err(|error| self.invalid(&error))?;
        let root = Spanned::new(0..0, DeValue::Table(table.get_ref().clone()));
        for segments in unknown {
            let value = segments.iter().try_fold(&root, |value, segment| {
                let value = value.get_ref();
                value.get(segment.as_str()).or_else(|| value.get(segment.parse::<usize>().ok()?))
            });
            let location = FileLine::new(&self.path, &self.text, value.map(Spanned::span));
            warnings.push(format!("{location}: {}", keys::describe_unknown(&segments)));
        }
        Ok(table)
    }

    fn reset_bad_followup_behavior(&self, table: &mut DeTable) -> Option<String> {
        let DeValue::Table(settings) = table.get_mut("settings")?.get_mut() else { return None };
        let value = settings.get_mut("followup_behavior")?;
        if value.get_ref().as_str().is_some_and(|word| word.parse::<Delivery>().is_ok()) {
            return None;
        }
        *value.get_mut() = DeValue::String(Delivery::Steer.to_string().into());
        let location = FileLine::new(&self.path, &self.text, Some(value.span()));
        let given = crate::util::text::one_line(self.text.get(value.span()).unwrap_or_default(), 40);
        Some(format!("{location}: followup_behavior is {given}, not steer or followup; using steer"))
    }

    fn invalid(&self, error: &toml::de::Error) -> ConfigError {
        ConfigError::invalid(FileLine::new(&self.path, &self.text, error.span()), error.message())
    }
}

#[cfg(test)]
mod tests;
