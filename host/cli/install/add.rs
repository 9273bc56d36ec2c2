//! `toolcell add`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use oci_client::Reference;
use url::Url;

use super::draft::Draft;
use super::grant::review_request;
use super::inspect::{Report, tool_names};
use super::{allowances, changes, confirm, download, need_a_person, oci, policy_text, section};
use crate::backend::Source;
use crate::cli::setup::{Setup, read_ca_file};
use crate::cli::staged::Staged;
use crate::cli::{Status, terminal};
use crate::policy::Policy;
use crate::toolbox::check_name;
use crate::toolbox::kinds::{self, PluginFile};

#[derive(Args)]
pub(in crate::cli) struct AddArgs {
    /// A .wasm file, an HTTPS URL, or oci://REGISTRY/REPOSITORY:TAG
    source: String,
    /// The name to install it under [default: the source's last part]
    #[arg(long)]
    name: Option<String>,
    /// Install only a file with this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Ask nothing and grant nothing; a plugin that has a grant is not replaced
    #[arg(long, short)]
    yes: bool,
    /// Certificate authorities, in PEM, to trust beside the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

enum Origin<'a> {
    File(&'a str),
    Url(Url),
    Registry(Reference),
}

impl<'a> Origin<'a> {
    fn parse(source: &'a str) -> Result<Self> {
        Ok(match source.split_once("://") {
            Some(("oci", reference)) => Self::Registry(reference.parse()?),
            Some(_) => Self::Url(source.parse()?),
            None => Self::File(source),
        })
    }

    fn name(&self) -> String {
        let path = match self {
            Self::File(path) => path.to_string(),
            Self::Url(url) => {
                percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy().into_owned()
            }
            Self::Registry(reference) => reference.repository().into(),
        };
        Path::new(&path)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .trim_end_matches(".wasm")
            .into()
    }

    async fn fetch(&self, authorities: Option<&[u8]>) -> Result<Vec<u8>> {
        match self {
            Self::File(path) => download::from_file(path),
            Self::Url(url) => download::from_url(url, authorities).await,
            Self::Registry(reference) => oci::pull(reference, authorities).await,
        }
    }
}

pub(in crate::cli) async fn add(setup: &Setup, args: AddArgs) -> Result<Status> {
    let origin =
        Origin::parse(&args.source).context("the source is not a valid URL or reference")?;
    let name = args.name.clone().unwrap_or_else(|| origin.name());
    check_name(&name)
        .map_err(|fault| anyhow!("`{name}`: {fault}\nhint: choose a name with `--name`"))?;
    let (bytes, component) =
        match verified(setup, &origin, &args, read_ca_file(args.ca_file.as_deref())?).await {
            Ok(verified) => verified,
            Err(error) => return Ok(Status::failed(&format!("cannot add `{name}`: {error:#}"))),
        };

    let (policy, old_text) = (setup.policy(&name)?, policy_text(setup, &name)?);
    let old = setup.open(&setup.plugin_file(&name), policy.sha256.as_deref()).await.ok();
    if old.as_ref().is_some_and(|old| old.digest == component.digest) && policy.sha256.is_some() {
        terminal::note(&format!("`{name}` is already installed"));
        return Ok(Status::Done);
    }
    // A policy may outlive its plugin, and would hand its grants on all the same.
    let mut inherited = policy.grants();
    inherited.extend(policy.tools.waives_approval().then(|| "run without approval".into()));
    let mut shown = Report::new(setup, &name, &component, &policy).offer();
    if let Some(old) = &old {
        shown += &section(
            "Changes from the installed version, beside its code",
            &changes::between(old.backend.manifest(), component.backend.manifest()),
        );
    }
    if !inherited.is_empty() {
        shown += &section("The policy that is there would let it", &inherited);
    }
    terminal::status(shown);

    let instead =
        format!("hint: run this at a terminal without `--yes`, or `toolcell remove {name}` first");
    ensure!(
        !args.yes || inherited.is_empty(),
        "`{name}` has grants, which `--yes` does not hand to new code\n{instead}"
    );
    let policy_file = setup.policy_file(&name).display().to_string();
    policy
        .tools
        .check_names(&tool_names(component.backend.manifest()))
        .map_err(|fault| anyhow!("{}\nhint: edit the policy first", fault.in_file(&policy_file)))?;
    need_a_person(args.yes)?;
    let question = if inherited.is_empty() {
        format!("Install {name}?")
    } else {
        format!("Install {name}, and hand these grants to the new code?")
    };
    if !args.yes && !confirm(&question, false).await {
        return Ok(Status::failed("nothing was installed"));
    }
    if let Err(error) = install(setup, &name, &bytes, &old_text, &component.digest) {
        return Ok(Status::failed(&format!("nothing was installed: {error:#}")));
    }
    terminal::note(&format!(
        "installed `{}`, pinned by `{policy_file}`",
        setup.plugin_file(&name).display()
    ));

    let request = component.backend.manifest().requested_policy.as_deref().unwrap_or_default();
    if Policy::parse(request, "".as_ref()).is_ok_and(|request| !allowances(&request).is_empty()) {
        let is_reviewed = !args.yes && review_request(setup, &name, &component, &[], false).await?;
        if !is_reviewed {
            terminal::note(&format!("review what it asks for with `toolcell grant {name}`"));
        }
    }
    Ok(Status::Done)
}

async fn verified(
    setup: &Setup,
    origin: &Origin<'_>,
    args: &AddArgs,
    authorities: Option<Vec<u8>>,
) -> Result<(bytes::Bytes, PluginFile)> {
    let bytes = bytes::Bytes::from(origin.fetch(authorities.as_deref()).await?);
    if let Some(expected) = &args.sha256 {
        let digest = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(&bytes));
        ensure!(
            digest.eq_ignore_ascii_case(expected.trim().trim_start_matches("sha256:")),
            "its SHA-256 is {digest}, not {expected}"
        );
    }
    let component =
        kinds::open(&setup.runtime()?.build(), Source::Bytes(bytes.clone()), None).await;
    Ok((bytes, component?))
}

/// Both files are written before either is put in place. The pin goes first, so that at no moment
/// can the new code run under a policy that was not meant for it.
fn install(setup: &Setup, name: &str, bytes: &[u8], old_policy: &str, digest: &str) -> Result<()> {
    let path = setup.policy_file(name);
    ensure!(
        policy_text(setup, name)? == old_policy,
        "`{}` changed meanwhile; try again",
        path.display()
    );
    let plugin = Staged::write(bytes, &setup.plugin_file(name))?;
    let undo = path.exists().then(|| Staged::write(old_policy.as_bytes(), &path)).transpose()?;
    Staged::write(Draft::of(old_policy)?.pinned(digest).to_string().as_bytes(), &path)?.commit()?;
    plugin.commit().inspect_err(|_| match undo {
        Some(old) => drop(old.commit()),
        None => drop(std::fs::remove_file(&path)),
    })
}
