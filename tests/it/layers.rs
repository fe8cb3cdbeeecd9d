//! Folders depend one way.

use std::path::Path;

/// Each may use only those in later rows.
const LAYERS: &[&[&str]] = &[
    &["app"],
    &["frontend/terminal", "frontend/headless", "frontend/remote", "frontend/acp"],
    &["frontend/render"],
    &["frontend/input"],
    &["engine"],
    &["extensions"],
    &["agent"],
    &["tools"],
    &["model"],
    &["session/log"],
    &["session/conversation"],
    &["workspace/git_status", "workspace/isolation"],
    &["workspace"],
    &["workspace/guard", "workspace/undo"],
    &["workspace/sandbox"],
    &["workspace/places"],
    &["workspace/coverage", "workspace/git", "workspace/process"],
    &["config"],
    &["protocol"],
    &["util"],
];
/// All that a front end may use outside `frontend/`.
const KNOWN_TO_FRONT_ENDS: [&str; 2] = ["protocol", "util"];

/// The row and name of the innermost layer that holds a path such as `workspace/guard/rules`.
fn layer_of(path: &str) -> Option<(usize, &'static str)> {
    let layers = LAYERS.iter().enumerate().flat_map(|(row, names)| names.iter().map(move |name| (row, *name)));
    layers.filter(|(_, name)| Path::new(path).starts_with(name)).max_by_key(|(_, name)| name.len())
}

/// The paths that a source file names from the crate's root, with `/` for `::`.
fn used_paths(module: &str, source: &str) -> Vec<String> {
    let module = module.trim_end_matches("/mod");
    let parent = module.rsplit_once('/').map_or(String::new(), |(parent, _)| parent.replace('/', "::") + "::");
    let source = source.replace("\nuse super::", &format!("\nuse crate::{parent}"));
    let is_in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let mut paths = Vec::new();
    for rest in source.split("crate::").skip(1) {
        let (start, after) = rest.split_at(rest.find(|c| !is_in_path(c)).unwrap_or(rest.len()));
        let group = after.strip_prefix('{').and_then(|group| group.split(';').next());
        let ends =
            group.map_or(vec![""], |group| group.split(|c| !is_in_path(c)).filter(|end| !end.is_empty()).collect());
        paths.extend(ends.iter().map(|end| format!("{start}{end}").replace("::", "/")));
    }
    paths
}

#[test]
fn no_folder_uses_one_above_or_beside_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for file in ignore::Walk::new(&src).flatten().map(ignore::DirEntry::into_path).filter(|path| path.is_file()) {
        let Some(module) = file.strip_prefix(&src).unwrap().to_str().unwrap().strip_suffix(".rs") else { continue };
        let source = std::fs::read_to_string(&file).unwrap();
        let Some((own_row, own)) = layer_of(module) else {
            // Only a file that does no more than list its folder's modules needs no layer.
            assert!(
                module == "main" || module.ends_with("/mod") && !source.contains("use "),
                "{module} is in no layer"
            );
            continue;
        };
        for (row, used) in
            used_paths(module, &source).iter().filter_map(|path| layer_of(path)).filter(|(_, used)| *used != own)
        {
            let is_hidden =
                own.starts_with("frontend") && !used.starts_with("frontend") && !KNOWN_TO_FRONT_ENDS.contains(&used);
            if row <= own_row || is_hidden {
                faults.push(format!("{module} uses {used}"));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
