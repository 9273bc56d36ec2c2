//! From a JavaScript or TypeScript project to its interpreter, and to the one script that this loads.

use std::fs::read;

use anyhow::{Context, Result};

use super::project::{Project, Ready, fingerprint, stamps};
use super::toolchain::{run, run_quietly};
use crate::cli::terminal;

const INSTALL: &str = "conda install -c conda-forge nodejs=22, or see https://nodejs.org";

pub(super) fn prepare(project: &Project) -> Result<Ready> {
    install(project)?;
    let engine =
        read(project.folder.join("node_modules/@bytecodealliance/componentize-js/package.json"));
    let interpreter = project.interpreter(engine.ok(), |output| {
        let script = project.work("sdk/build/componentize.js");
        run(project.command("node").arg(script).arg(output), INSTALL).map(drop)
    })?;
    bundle(project, &interpreter)?;
    let bundle = read(project.work("bundle.js")).context("cannot read the bundle")?;
    Ok(Ready::Interpreted { source: fingerprint(bundle), interpreter })
}

fn bundle(project: &Project, interpreter: &str) -> Result<()> {
    let before = stamps(&project.folder);
    if project.is_done("bundle", &fingerprint((&before, interpreter))) {
        return Ok(());
    }
    let mut bundler = project.command("node");
    let warnings = run_quietly(bundler.arg(project.work("sdk/build/bundle.js")), INSTALL)?;
    if !warnings.is_empty() {
        terminal::warning(warnings);
    }
    // The bundler may have found more files. One that was edited meanwhile must still count as new.
    let mut after = stamps(&project.folder);
    for (path, stamp) in before {
        after.entry(path).and_modify(|known| *known = stamp);
    }
    project.mark_done("bundle", &fingerprint((&after, interpreter)))
}

/// npm is slow to find that it has nothing to do.
fn install(project: &Project) -> Result<()> {
    let lists = ["package.json", "package-lock.json", ".toolcell/sdk/package.json"];
    let state = || {
        let has_packages = project.folder.join("node_modules/.package-lock.json").exists();
        fingerprint((has_packages, lists.map(|list| read(project.folder.join(list)).ok())))
    };
    if !project.is_done("packages", &state()) {
        let flags = ["--include=dev", "--no-audit", "--no-fund", "--loglevel=error"];
        run(project.command("npm").arg("install").args(flags), INSTALL)?;
        project.mark_done("packages", &state())?;
    }
    Ok(())
}
