//! The host's own files, which no grant may reach.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::folder::Folders;
use crate::policy::{DirGrant, PolicyError};
use crate::sandbox::Runtime;

const STATE: &str = "plugins' private state";

#[derive(Default)]
pub(super) struct Protected {
    paths: Vec<ProtectedPath>,
    /// Plugins and policies, which may be links to somewhere else.
    files: Vec<PathBuf>,
    /// Made only once a policy grants a folder.
    resolved: OnceLock<Vec<Resolved>>,
}

#[derive(Clone)]
struct ProtectedPath {
    what: &'static str,
    path: PathBuf,
    /// It holds secrets, so reading is refused too.
    secret: bool,
}

struct Resolved {
    protected: ProtectedPath,
    /// The folders that lead to it. Whoever can write in one can put something else in its place.
    parents: Vec<PathBuf>,
}

/// Where logs go by default.
pub(crate) fn default_log_dir() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("toolcell"))
}

impl Protected {
    pub fn new<'a>(
        folders: &Folders,
        runtime: &Runtime,
        plugins: impl Iterator<Item = &'a String>,
    ) -> Self {
        let mut paths = Vec::new();
        let mut add = |what, secret, path: Option<PathBuf>| {
            if let Some(path) = path {
                paths.push(ProtectedPath { what, path, secret });
            }
        };
        add("the plugins", false, folders.plugins.clone());
        add("the policies", false, folders.policies.clone());
        add("the cache of compiled code", false, runtime.cache_dir().map(Into::into));
        add("this program", false, std::env::current_exe().ok());
        add("the compiler", false, runtime.compiler_program().map(Into::into));
        add(STATE, true, folders.state.clone());
        add("the logs", true, default_log_dir());
        add("the system's process data", true, Some("/proc".into()));
        add("the system's kernel settings", true, Some("/sys".into()));
        for path in &folders.private {
            add("a private file", true, Some(path.clone()));
        }
        for path in &folders.approver_files {
            add("the approver", false, Some(path.clone()));
        }
        for path in folders.project.iter().flat_map(|project| project.source.trusted_paths()) {
            add("what `dev` builds", false, Some(path));
        }
        let files = plugins.flat_map(|name| [folders.plugin_file(name), folders.policy_file(name)]);
        Self { paths, files: files.flatten().collect(), resolved: OnceLock::new() }
    }

    /// Each grant's path without links, if none reaches anything protected.
    pub fn resolve(&self, grants: &[DirGrant]) -> Result<Vec<PathBuf>, PolicyError> {
        let paths: Vec<_> =
            grants.iter().map(|grant| self.resolve_one(grant)).collect::<Result<_, _>>()?;
        let all = || grants.iter().zip(&paths);
        for (inner, path) in all().filter(|(grant, _)| !grant.write) {
            if let Some((outer, _)) =
                all().find(|(outer, around)| outer.write && path.starts_with(around))
            {
                let cause = format!(
                    "this read-only folder is inside the writable one at line {}, so it would be writable",
                    outer.line
                );
                return Err(PolicyError::at(inner.line, cause));
            }
        }
        Ok(paths)
    }

    fn resolve_one(&self, grant: &DirGrant) -> Result<PathBuf, PolicyError> {
        let refuse = |cause: String| {
            PolicyError::at(grant.line, format!("`{}` {cause}", grant.path.display()))
        };
        if grant.path.is_relative() {
            return Err(refuse("must be absolute, since this policy has no folder".into()));
        }
        let path = grant
            .path
            .canonicalize()
            .map_err(|error| refuse(format!("cannot be granted: {error}")))?;
        if !path.is_dir() {
            return Err(refuse("is not a folder".into()));
        }
        for Resolved { protected, parents } in self.resolved() {
            let overlaps = path.starts_with(&protected.path) || protected.path.starts_with(&path);
            let could_replace = || overlaps || parents.iter().any(|step| step.starts_with(&path));
            if (protected.secret && overlaps) || (grant.write && could_replace()) {
                let access = if protected.secret { "reach" } else { "change" };
                let or_move =
                    if protected.what == STATE { ", or move the state with `--state`" } else { "" };
                return Err(refuse(format!(
                    "would let the plugin {access} {} (`{}`); grant a narrower folder{or_move}",
                    protected.what,
                    protected.path.display()
                )));
            }
        }
        Ok(path)
    }

    fn resolved(&self) -> &[Resolved] {
        self.resolved.get_or_init(|| {
            let links = self
                .files
                .iter()
                .filter_map(|file| Some(file.parent()?.join(file.read_link().ok()?)));
            let links =
                links.map(|path| ProtectedPath { what: "a plugin or policy", path, secret: false });
            let resolve = |protected: ProtectedPath| {
                let path = std::path::absolute(&protected.path).unwrap_or(protected.path);
                let steps = path
                    .ancestors()
                    .filter(|step| step.file_name().is_some())
                    .filter_map(Path::parent);
                Resolved {
                    parents: steps.map(without_links).collect(),
                    protected: ProtectedPath { path: without_links(&path), ..protected },
                }
            };
            self.paths.iter().cloned().chain(links).map(resolve).collect()
        })
    }
}

/// Resolves as much of `path` as exists.
fn without_links(path: &Path) -> PathBuf {
    let resolve =
        |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.into()).components().collect()
}
