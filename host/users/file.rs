//! Reads the users file.

use std::collections::{BTreeMap, HashMap};

use url::Url;

use crate::mcp::sign_in::ProtectedResource;
use crate::policy::reader::{self, Item, Result, Table};
use crate::policy::{Template, Variables};
use crate::util::is_loopback;

const MAX_NAME_BYTES: usize = 256;
const GROUPS_CLAIM: &str = "groups";

#[derive(Clone, Default)]
pub(super) struct UsersFile {
    pub users: BTreeMap<String, UserEntry>,
    pub oauth: Option<OAuthEntry>,
    /// Each with its tools.
    pub groups: BTreeMap<String, Vec<String>>,
    /// The file has become invalid since, so nobody new is let in.
    pub is_outdated: bool,
}

#[derive(Clone)]
pub(super) struct UserEntry {
    pub token: String,
    pub tools: Vec<String>,
    pub metrics: bool,
}

#[derive(Clone)]
pub(super) struct OAuthEntry {
    pub resource: ProtectedResource,
    pub audience: String,
    pub groups_claim: String,
    /// For everyone whom the issuer signs in.
    pub tools: Vec<String>,
}

impl UsersFile {
    pub fn parse(text: &str, variables: &Variables) -> Result<Self> {
        let document = reader::parse(text)?;
        let root = document.root().table(&["users", "oauth", "groups"])?;
        let users = root.read("users", |item| users(item, variables))?.unwrap_or_default();
        let oauth = root.read("oauth", |item| oauth(item, variables))?;
        let groups = root.read("groups", |item| {
            if oauth.is_none() {
                return Err(item.fault("needs `[oauth]`, since a group is named in its tokens"));
            }
            let group = |item: Item<'_>| {
                Ok((item.key.to_owned(), strings(item.table(&["tools"])?.require("tools")?)?))
            };
            item.entries()?.map(group).collect()
        })?;
        Ok(Self { users, oauth, groups: groups.unwrap_or_default(), is_outdated: false })
    }

    /// What is left of it while the file is invalid. Whoever that `toml` no longer has, or has with
    /// another token, is out: a slip elsewhere in it must not keep them in.
    pub fn outdated_by(mut self, toml: &str, variables: &Variables) -> Self {
        let file: toml::Table = toml.parse().unwrap_or_default();
        let find = |table: &str, key: &str| file.get(table)?.get(key);
        let has = |value: Option<&toml::Value>, known: &str| {
            let template = value.and_then(|value| Template::new(value.as_str()?).ok());
            template.is_some_and(|it| it.expand(variables).is_ok_and(|now| now.trim() == known))
        };
        self.users.retain(|name, user| {
            has(find("users", name).and_then(|it| it.get("token")), &user.token)
        });
        self.groups.retain(|name, _| find("groups", name).is_some());
        self.oauth.take_if(|oauth| {
            let claim = find("oauth", "groups_claim").and_then(toml::Value::as_str);
            !has(find("oauth", "issuer"), &oauth.resource.issuer)
                || !has(find("oauth", "audience"), &oauth.audience)
                || claim.unwrap_or(GROUPS_CLAIM) != oauth.groups_claim
        });
        Self { is_outdated: true, ..self }
    }

    /// Every name and pattern for a tool.
    pub fn patterns(&self) -> impl Iterator<Item = &String> {
        let of_users = self.users.values().map(|user| &user.tools);
        let of_everyone = self.oauth.iter().map(|oauth| &oauth.tools);
        of_users.chain(of_everyone).chain(self.groups.values()).flatten()
    }
}

fn users(item: Item<'_>, variables: &Variables) -> Result<BTreeMap<String, UserEntry>> {
    let (mut users, mut owners) = (BTreeMap::new(), HashMap::new());
    for item in item.entries()? {
        let name = item.key;
        if name.contains(char::REPLACEMENT_CHARACTER) {
            return Err(item.fault("is not UTF-8; save the file in that encoding"));
        }
        // An OAuth user's name always has a `#`.
        let is_barred = |c: char| c == '#' || c.is_control();
        if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(is_barred) {
            return Err(item.fault(format!(
                "cannot be a user's name, which has 1 to {MAX_NAME_BYTES} bytes, and no `#` or control character"
            )));
        }
        let table = item.table(&["token", "tools", "metrics"])?;
        let written = table.require("token")?;
        let token = expanded(written, variables)?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(written.fault("must be ASCII with no spaces, or no client could send it"));
        }
        if let Some(other) = owners.insert(token.clone(), name) {
            return Err(written.fault(format!("of `{name}` is that of `{other}` too")));
        }
        let tools = strings(table.require("tools")?)?;
        let metrics = table.flag("metrics")?.unwrap_or(false);
        users.insert(name.to_owned(), UserEntry { token, tools, metrics });
    }
    Ok(users)
}

fn oauth(item: Item<'_>, variables: &Variables) -> Result<OAuthEntry> {
    let keys = ["issuer", "audience", "resource", "scopes", "groups_claim", "tools"];
    let table = item.table(&keys)?;
    let issuer = table.require("issuer")?;
    let (issuer_text, issuer_url) = url(issuer, "must be a URL", variables)?;
    if issuer_url.scheme() != "https" && !is_loopback(&issuer_url) {
        return Err(
            issuer.fault("must be https, unless it is on loopback, since keys come from there")
        );
    }
    let audience = table.require("audience")?;
    let (identifier, url) = match table.read("resource", Ok)? {
        Some(resource) => url(resource, "must be this server's URL", variables)?,
        None => {
            url(audience, "needs `resource` beside it, unless it is this server's URL", variables)?
        }
    };
    Ok(OAuthEntry {
        resource: ProtectedResource {
            identifier,
            url,
            issuer: issuer_text,
            scopes: scopes(&table)?,
        },
        audience: expanded(audience, variables)?,
        groups_claim: table.read("groups_claim", Item::string)?.unwrap_or(GROUPS_CLAIM).into(),
        tools: table.read("tools", strings)?.unwrap_or_default(),
    })
}

fn url(item: Item<'_>, fault: &str, variables: &Variables) -> Result<(String, Url)> {
    let text = expanded(item, variables)?;
    let is_plain = |url: &Url| {
        ["http", "https"].contains(&url.scheme()) && url.query().or(url.fragment()).is_none()
    };
    match Url::parse(&text) {
        Ok(url) if is_plain(&url) => Ok((text, url)),
        _ => Err(item.fault(format!("{fault}: http or https, with no `?` or `#`"))),
    }
}

/// They go into a header, between quotes.
fn scopes(table: &Table<'_>) -> Result<Vec<String>> {
    let Some(item) = table.read("scopes", Ok)? else { return Ok(Vec::new()) };
    let scopes = strings(item)?;
    let is_barred = |c: char| !c.is_ascii_graphic() || ['"', '\\'].contains(&c);
    if scopes.iter().any(|scope| scope.is_empty() || scope.contains(is_barred)) {
        return Err(item.fault("must each be one word, with no quote or backslash"));
    }
    Ok(scopes)
}

fn expanded(item: Item<'_>, variables: &Variables) -> Result<String> {
    let template = Template::read(item)?;
    let unset = |name| item.fault(format!("needs the variable `{name}`, which is not set"));
    match template.expand(variables).map_err(unset)?.trim() {
        "" => Err(item.fault("is empty")),
        value => Ok(value.into()),
    }
}

fn strings(item: Item<'_>) -> Result<Vec<String>> {
    item.list()?.map(|item| item.string().map(str::to_owned)).collect()
}
