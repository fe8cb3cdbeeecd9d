//! The `glob` tool finds files by name.

use async_trait::async_trait;
use ignore::DirEntry;
use serde::Deserialize;
use serde_json::json;

use super::filter::GlobFilter;
use super::path::{ResolvedPath, display_name};
use super::search::{SearchOutput, SearchScope};
use super::suggest;
use crate::protocol::CallDetail;
use crate::protocol::ToolView;
use crate::session::conversation::{ToolResult, ToolSpec};
use crate::tools::{OnUnknown, Parameter, Tool, ToolContext, ToolError, ToolInfo, parse, spec};
use crate::util::disk::blocking;
use crate::util::text::count;

const MAX_FILES: usize = 500;

const INFO: ToolInfo = ToolInfo {
    name: "glob",
    aliases: &["Glob", "LS"],
    parameters: &[
        Parameter::new("path", &["directory", "dir", "folder"]),
        Parameter::new("pattern", &["glob", "query", "name", "file_pattern"]),
    ],
    on_unknown: OnUnknown::Mention,
    splitter: None,
    describe: |call| CallDetail::Search { pattern: call.text("pattern"), path: call.text("path") },
};

/// This is the `glob` tool, which finds files by name.
pub struct Glob;

#[derive(Deserialize)]
struct GlobArguments {
    pattern: Option<String>,
    path: Option<String>,
}

#[async_trait]
impl Tool for Glob {
    fn info(&self) -> Option<&'static ToolInfo> {
        Some(&INFO)
    }

    fn spec(&self) -> ToolSpec {
        let properties = json!({
            "pattern": {"type": "string", "description": "Like *.py (any depth) or src/**/*.rs"},
            "path": {"type": "string", "description": "Omit to search everything"},
        });
        spec(
            INFO.name,
            "Find files by name.",
            json!({"type": "object", "properties": properties, "required": ["pattern"]}),
        )
    }

    fn only_reads(&self) -> bool {
        true
    }

    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError> {
        let GlobArguments { pattern, path } = parse(arguments)?;
        let pattern = pattern.filter(|pattern| !matches!(pattern.trim(), "" | ".")).unwrap_or_else(|| "*".into());
        let scope = SearchScope::resolve(path.as_deref(), context).await?;
        let (scope, pattern) = narrow(scope, pattern, context).await?;
        let context = context.clone();
        blocking(move || glob(&pattern, scope, &context)).await
    }
}

/// Starts the walk at the folder that the pattern spells out. That is faster, and reaches ignored and outside ones.
async fn narrow(
    scope: SearchScope,
    pattern: String,
    context: &ToolContext,
) -> Result<(SearchScope, String), ToolError> {
    let (folder, rest) = match pattern.find(['*', '?', '[', '{', '!', '\\']) {
        Some(wild) => pattern.split_at(pattern[..wild].rfind('/').map_or(0, |slash| slash + 1)),
        None => (pattern.as_str(), "**"),
    };
    let start = if folder.starts_with('~') { folder.into() } else { scope.root.path.join(folder) };
    let start = ResolvedPath::resolve(&start.to_string_lossy(), context).await?;
    let path = start.path.clone();
    if folder.is_empty() || !blocking(move || path.is_dir()).await {
        return Ok((scope, pattern));
    }
    if start != scope.root {
        start.authorize_read(context).await?;
    }
    Ok((SearchScope { root: start }, format!("./{rest}")))
}

fn glob(pattern: &str, scope: SearchScope, context: &ToolContext) -> Result<ToolResult, ToolError> {
    // Models often repeat `path` in the pattern, so unless it is anchored it may also start at the working folder.
    let mut bases = vec![scope.root.path.clone()];
    bases.extend((!pattern.starts_with("./")).then(|| context.workspace.paths.cwd.clone()));
    let filter = &GlobFilter::new(pattern, bases)?;
    let results = scope.search(MAX_FILES, context, || {
        |entry: &DirEntry| {
            Ok(Vec::from_iter(
                filter.matches(entry.path()).then(|| display_name(entry.path(), &context.workspace.paths)),
            ))
        }
    })?;
    let SearchOutput { mut text, lines, more } = results.output();
    if lines == 0 {
        let advice = suggest::did_you_mean(&scope.root.path.join(pattern.replace('*', "")), context);
        text += &format!("No files match in {}. Ignored files are skipped. {advice}", scope.root.path.display());
    }
    let summary = format!("{}{}", if more { "over " } else { "" }, count(lines, "file"));
    Ok(ToolResult::done(text).shown_as(ToolView::Summary(summary)))
}
