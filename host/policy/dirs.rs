//! `[[dirs]]`: the folders that a plugin sees.

use std::path::{Path, PathBuf};

use super::reader::{Item, Result};
use super::settings::look_up;
use super::{Template, Variables, quoted};

pub(crate) const STATE_MOUNT: &str = "/state";
pub(crate) const TMP_MOUNT: &str = "/tmp";
const MAX_DIRS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DirGrant {
    pub line: usize,
    /// `path` as the policy has it.
    written: String,
    /// Links in it are not yet resolved: that happens for each call.
    pub path: PathBuf,
    pub mount: String,
    pub write: bool,
}

impl DirGrant {
    /// This grant as policy lines, with writing allowed.
    pub fn writable_lines(&self) -> String {
        let (path, mount) = (quoted(&self.written), quoted(&self.mount));
        format!("[[dirs]]\npath = {path}\nmount = {mount}\nwrite = true")
    }
}

/// `taken` has the mounts that other keys of the policy use.
pub(super) fn read(
    list: Item<'_>,
    base: &Path,
    taken: &[&str],
    variables: &Variables,
) -> Result<Vec<DirGrant>> {
    let mut grants: Vec<DirGrant> = Vec::new();
    for item in list.list()? {
        let table = item.table(&["path", "mount", "write"])?;
        let written = table.require("path")?;
        let path = host_path(written, base, variables)?;
        let mount = match table.read("mount", mount)? {
            Some(mount) => mount,
            None => format!("/{}", path.file_name().unwrap_or_default().display())
                .replace(char::is_control, "_"),
        };
        if grants.iter().any(|grant| grant.mount == mount) || taken.contains(&&*mount) {
            return Err(item.fault(format!("mounts a second folder at `{mount}`")));
        }
        if grants.len() == MAX_DIRS {
            return Err(item.fault(format!("grants more than {MAX_DIRS} folders")));
        }
        let write = table.flag("write")?.unwrap_or(false);
        let written = written.string()?.into();
        grants.push(DirGrant { line: item.line(), written, path, mount, write });
    }
    Ok(grants)
}

fn host_path(item: Item<'_>, base: &Path, variables: &Variables) -> Result<PathBuf> {
    let template = Template::read_path(item)?;
    let expanded = template.expand(&|name| look_up(variables, name));
    let expanded = expanded
        .map_err(|name| item.fault(format!("needs the variable `{name}`, which is not set")))?;
    let path = Path::new(&expanded);
    if path.as_os_str().is_empty() {
        return Err(item.fault("is empty"));
    }
    let Ok(in_home) = path.strip_prefix("~") else { return Ok(base.join(path)) };
    let home =
        dirs::home_dir().ok_or_else(|| item.fault("uses `~`, but there is no home folder"))?;
    Ok(home.join(in_home))
}

fn mount(item: Item<'_>) -> Result<String> {
    let text = item.string()?;
    let parts: Vec<_> = text.split('/').filter(|part| !part.is_empty()).collect();
    if !text.starts_with('/')
        || text.contains(char::is_control)
        || parts.iter().any(|part| matches!(*part, "." | ".."))
    {
        return Err(item.fault("must be an absolute path such as \"/data\", without `.` or `..`"));
    }
    Ok(format!("/{}", parts.join("/")))
}
