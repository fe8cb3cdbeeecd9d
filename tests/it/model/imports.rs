//! The modules of `src/model/` depend one way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

#[test]
fn no_modules_of_the_model_import_each_other_in_a_circle() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/model");
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for entry in ignore::Walk::new(&folder).flatten().filter(|entry| entry.path().is_file()) {
        let path = entry.path().strip_prefix(&folder).unwrap().to_str().unwrap();
        let module = path.split(['/', '.']).next().unwrap();
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let uses = text.split("use super::").skip(1).chain(text.split("use crate::model::").skip(1));
        let words = uses.flat_map(|rest| rest.split(';').next().unwrap().split([':', '{', '}', ',', ' ', '\n']));
        imports.entry(module.into()).or_default().extend(words.filter(|word| *word != module).map(String::from));
    }
    assert!(imports["attempt"].contains("stream"));
    while let Some(leaf) = imports.keys().find(|name| !imports[*name].iter().any(|used| imports.contains_key(used))) {
        imports.remove(&leaf.clone());
    }
    assert!(imports.is_empty(), "these are in a circle, or import one: {:?}", imports.keys());
}
