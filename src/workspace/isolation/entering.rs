//! Makes the workspace in which a task works on its copy.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::TaskCopy;
use super::base::CopyBase;
use crate::config::Paths;
use crate::protocol::SessionId;
use crate::util::disk::stored_path::StoredPath;
use crate::util::disk::{resolve, resolve_with};
use crate::util::text::some_of;
use crate::workspace::Workspace;
use crate::workspace::process::{CopyPlace, CopyView, OverlaySpec, ViewSpec};

impl TaskCopy {
    /// Returns the copy's workspace, whose guard allows what that of `task` does. Also names what the copy lacks.
    pub fn enter(&self, task: &Workspace) -> io::Result<(Workspace, Option<String>)> {
        let base = CopyBase::read(&self.root)?;
        base.check_origin(&task.paths.workspace)?;
        let place = CopyPlace::new(&task.paths.workspace, &self.folder());
        let mut missing = Vec::from_iter(base.missing.iter().map(StoredPath::path));
        let view = self.mount(&base, &place).unwrap_or_else(|error| {
            tracing::info!(%error, "a task's copy is not mounted");
            for layer in base.layers.iter().rev().map(StoredPath::path) {
                // An empty `node_modules` would pass for an installed one.
                fs::remove_dir(self.folder().join(layer)).ok();
                missing.insert(0, layer);
            }
            CopyView::separate(place.clone())
        });
        missing.retain(|inside| !self.folder().join(inside).exists());
        let missing = some_of(missing.iter().map(|inside| inside.display().to_string()).collect());

        let view = Arc::new(view);
        let paths = Paths { cwd: place.rebase(&task.paths.cwd), workspace: self.folder(), ..(*task.paths).clone() };
        if !view.locate(&paths.cwd).exists() {
            fs::create_dir_all(&paths.cwd)?;
        }
        let guard = task.guard.for_copy(Arc::new(paths), view.clone()).map_err(io::Error::other)?;
        let workspace = Workspace::new(Arc::new(guard), task.supervisor.for_copy(view), &SessionId(self.name.clone()));
        Ok((workspace, missing))
    }

    fn mount(&self, base: &CopyBase, place: &CopyPlace) -> io::Result<CopyView> {
        if self.root.starts_with(place.original()) {
            return Err(io::Error::other("the copy lies inside the workspace"));
        }
        let mut overlays = Vec::new();
        for (number, inside) in base.layers.iter().enumerate() {
            let (lower, target) = (place.original().join(inside.path()), place.folder().join(inside.path()));
            // An earlier run may have put something of its own there.
            let is_free = resolve(&target) == target
                && fs::create_dir_all(&target).is_ok()
                && target.read_dir()?.next().is_none();
            if is_free {
                let [empty, upper, work] = ["empty", "upper", "work"].map(|name| self.layer(number).join(name));
                [&empty, &upper, &work].into_iter().try_for_each(fs::create_dir_all)?;
                let lower = if lower.is_dir() && resolve(&lower) == lower { lower } else { empty };
                let [lower, upper, work, target] = [lower, upper, work, target].map(PathBuf::into_os_string);
                overlays.push(OverlaySpec { lower, upper, work, target });
            }
        }
        let stores = base.repositories.iter().map(|it| (it.original.path().join("objects"), it.lender.path()));
        let stores = stores.filter(|(objects, _)| objects.is_dir());
        let kept_readable = stores.map(|(objects, lender)| (objects.into(), lender.into())).collect();
        CopyView::mount(&ViewSpec { place: place.clone(), overlays, kept_readable })
    }
}

impl Workspace {
    /// Where an absolute path leads once symlinks are followed. In a copy, the workspace's paths lead into the copy.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        let Some(view) = self.guard.copy_view() else { return resolve(path) };
        let path = view.place.in_original(&view.in_folder(path));
        view.locate(&resolve_with(&path, &|step| view.locate(step).read_link()))
    }

    /// The path by which the run's commands know a file. It does not block.
    pub fn shown_path(&self, path: &Path) -> PathBuf {
        self.guard.copy_view().map_or_else(|| path.into(), |view| view.shown(path))
    }

    /// The paths as the run's commands and hooks know them. It does not block.
    pub fn shown_paths(&self) -> &Arc<Paths> {
        self.guard.shown_paths()
    }
}
