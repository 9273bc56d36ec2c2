//! Installs a project's Python packages, and names those whose native code cannot run in a plugin.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::files::write;
use super::project::{Project, fingerprint};
use super::toolchain::{BuildFailed, run, run_quietly};
use crate::cli::error::with_hint;
use crate::cli::terminal;
use crate::util::paths_in;

const INSTALL: &str = "sudo apt install python3-pip";
const PURE: [&str; 1] = ["any"];
/// What pip would take for an ordinary machine, whichever this one is.
const NATIVE: [&str; 5] = [
    "manylinux2014_x86_64",
    "manylinux_2_17_x86_64",
    "manylinux_2_27_x86_64",
    "manylinux_2_28_x86_64",
    "manylinux_2_34_x86_64",
];
/// These have no pure wheel, but fall back on Python where their native code is missing.
const ONLY_FASTER_NATIVELY: [&str; 2] = ["markupsafe", "pyyaml"];

struct Package {
    name: String,
    version: String,
    is_pure: bool,
    needs: Vec<String>,
}

pub(super) fn install(project: &Project, wanted: &[&str]) -> Result<()> {
    let (folder, note) = (project.work("packages"), project.work("packages.note"));
    if !project.is_done("packages", &fingerprint(wanted)) || !folder.is_dir() {
        project.mark_done("packages", "")?;
        empty(&folder)?;
        let older = if wanted.is_empty() { None } else { install_anew(project, wanted)? };
        write(&note, older.unwrap_or_default())?;
        project.mark_done("packages", &fingerprint(wanted))?;
    }
    // At every build, until the author has chosen the version.
    if let Some(older) = std::fs::read_to_string(note).ok().filter(|older| !older.is_empty()) {
        let hint =
            "code for the newer version may not work; to accept this one, pin it in pyproject.toml";
        terminal::warning(with_hint(older, hint));
    }
    Ok(())
}

/// Returns what must be said if older versions have been taken.
fn install_anew(project: &Project, wanted: &[&str]) -> Result<Option<String>> {
    let (folder, wheels) = (project.work("packages"), project.work("wheels"));
    let install = |platforms| {
        let mut install = pip(project, "install", platforms);
        install.args(["--no-compile", "--no-warn-conflicts", "--target"]).arg(&folder);
        install
    };
    run(install(&NATIVE[..]).arg("--").args(wanted), INSTALL)
        .context("only packages that have a wheel can be bundled")?;
    let newest = installed(&folder);
    let mut native: Vec<_> = newest.iter().filter(|package| !package.is_pure).collect();
    if native.is_empty() {
        return Ok(None);
    }

    empty(&folder)?;
    empty(&wheels)?;
    for package in native.extract_if(.., |package| ONLY_FASTER_NATIVELY.contains(&&*package.name)) {
        run(&mut download(project, &NATIVE, package), INSTALL)?;
    }
    paths_in(&wheels).collect::<Vec<_>>().iter().try_for_each(|wheel| pass_off_as_pure(wheel))?;
    let mut purely = install(&PURE);
    let outcome =
        run_quietly(purely.arg("--find-links").arg(&wheels).arg("--").args(wanted), INSTALL);
    let is_installed = outcome.is_ok();
    let mut older = Vec::new();
    for Package { name, version, .. } in installed(&folder) {
        if let Some(new) = newest.iter().find(|new| new.name == name && new.version != version) {
            older.push(format!("{name}=={version} in place of {}", new.version));
        }
    }
    if is_installed && older.is_empty() {
        return Ok(None);
    }

    // Many packages have a pure wheel beside their native ones.
    native.retain(|package| run_quietly(&mut download(project, &PURE, package), INSTALL).is_err());
    if native.is_empty() {
        // Native code is not the cause, so pip's own words must do.
        return outcome.map(|_| Some(format!("the plugin has {}", older.join(", "))));
    }
    let named: Vec<_> = native.iter().map(|package| explain(package, &newest, wanted)).collect();
    let cause = format!("native code cannot run in a plugin, and {}", named.join("; and "));
    if is_installed {
        return Ok(Some(format!("the plugin has {}, since {cause}", older.join(", "))));
    }
    let mut hint =
        "use a pure Python package or version in its place, or call a service that does this work"
            .to_owned();
    if native.iter().any(|package| package.name == "pydantic-core") {
        hint += "; of pydantic, only version 1 can run";
    }
    Err(anyhow::Error::new(with_hint(cause, hint)).context(BuildFailed::Dependency))
}

fn pip(project: &Project, command: &str, platforms: &[&str]) -> Command {
    let mut pip = project.command("python3");
    pip.args(["-m", "pip", command, "--quiet", "--disable-pip-version-check"]);
    pip.args(["--only-binary=:all:", "--python-version=3.14"]);
    pip.args(platforms.iter().map(|platform| format!("--platform={platform}")));
    pip
}

fn download(project: &Project, platforms: &[&str], package: &Package) -> Command {
    let mut download = pip(project, "download", platforms);
    download.args(["--no-deps", "--dest"]).arg(project.work("wheels"));
    download.arg(format!("{}=={}", package.name, package.version));
    download
}

/// pip goes by the three tags that end a wheel's name.
fn pass_off_as_pure(wheel: &Path) -> Result<()> {
    let name = wheel.file_name().unwrap_or_default().to_string_lossy();
    let start = name.rsplitn(4, '-').last().unwrap_or_default();
    std::fs::rename(wheel, wheel.with_file_name(format!("{start}-py3-none-any.whl")))
        .with_context(|| format!("cannot rename `{}`", wheel.display()))
}

fn empty(folder: &Path) -> Result<()> {
    let _ = std::fs::remove_dir_all(folder);
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make `{}`", folder.display()))
}

/// Names a native package, and each package on the way to it from one that the project lists.
fn explain(native: &Package, all: &[Package], wanted: &[&str]) -> String {
    let mut chain = vec![native];
    let mut text = format!("`{}` {} has some", native.name, native.version);
    while let Some(last) = chain.last()
        && !wanted.iter().any(|requirement| name_in(requirement) == last.name)
        && let Some(parent) = all.iter().find(|parent| {
            parent.needs.contains(&last.name) && chain.iter().all(|seen| seen.name != parent.name)
        })
    {
        let which = if chain.len() == 1 { " (it is needed by" } else { ", which is needed by" };
        text += &format!("{which} `{}` {}", parent.name, parent.version);
        chain.push(parent);
    }
    text + if chain.len() > 1 { ")" } else { "" }
}

fn installed(folder: &Path) -> Vec<Package> {
    let is_record = |path: &PathBuf| path.extension().is_some_and(|end| end == "dist-info");
    let mut packages: Vec<_> = paths_in(folder).filter(is_record).map(|path| read(&path)).collect();
    packages.sort_by(|one, other| one.name.cmp(&other.name));
    packages
}

fn read(record: &Path) -> Package {
    let fields = |file: &str, field: &str| -> Vec<String> {
        let text = std::fs::read_to_string(record.join(file)).unwrap_or_default();
        let head = text.lines().take_while(|line| !line.is_empty());
        head.filter_map(|line| Some(line.strip_prefix(field)?.trim().to_owned())).collect()
    };
    let requirements = fields("METADATA", "Requires-Dist:");
    // An extra, such as a package's own tests, names much that was installed for another reason.
    let needs = requirements.iter().filter(|requirement| !requirement.contains("extra =="));
    Package {
        name: name_in(&fields("METADATA", "Name:").concat()),
        version: fields("METADATA", "Version:").concat(),
        is_pure: fields("WHEEL", "Tag:").iter().all(|tag| tag.ends_with("-any")),
        needs: needs.map(|requirement| name_in(requirement)).collect(),
    }
}

/// The name at the start of a requirement, as pip compares it.
fn name_in(requirement: &str) -> String {
    let is_in_name = |c: &char| c.is_ascii_alphanumeric() || "-_.".contains(*c);
    let name: String = requirement.trim().chars().take_while(is_in_name).collect();
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}
