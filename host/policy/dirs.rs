//! `[[dirs]]`: the folders that a plugin sees.

use std::path::{Path, PathBuf};

use super::reader::{Item, Result};
use super::settings::look_up;
use super::{Labels, Template, Variables, quoted};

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
    pub labels: Labels,
}

impl DirGrant {
    /// The change to the policy that allows writing here, under these labels.
    pub fn remedy(&self, labels: Labels) -> String {
        let (path, mount) = (quoted(&self.written), quoted(&self.mount));
        let mut lines = vec![format!("[[dirs]]\npath = {path}\nmount = {mount}\nwrite = true")];
        lines.extend(labels.lines());
        format!("replace the grant at line {} with:\n{}", self.line, lines.join("\n"))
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
        let table = item.table(&["path", "mount", "write", "sensitive", "may_receive"])?;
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
        let labels = Labels::read(&table)?;
        grants.push(DirGrant { line: item.line(), written, path, mount, write, labels });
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
