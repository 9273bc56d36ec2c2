//! Which operations a policy allows, and what it leaves of their arguments.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::api::{Api, Entry};
use super::operation::Operation;
use super::parameter::{Location, Parameter};
use super::routes::Routes;
use super::template::{self, can_be};
use super::{schema, style};
use crate::policy::Policy;
use crate::policy::http::{HttpRule, rule_for};
use crate::policy::target::Target;
use crate::tool::manifest::{Kind, Manifest};

/// Some of an API's operations, as tools.
pub(super) struct Offer {
    pub manifest: Manifest,
    /// By the tool's name.
    pub operations: HashMap<String, Arc<Operation>>,
    pub routes: Arc<Routes>,
}

/// A rule that allows an operation, for some arguments.
struct Allowance<'a> {
    rule: &'a HttpRule,
    /// The first segments of the operation's path, as the rule has them.
    fixed: &'a [Vec<u8>],
}

impl Offer {
    pub fn whole(api: &Api) -> Self {
        Self::of(api, |_| Some(Vec::new()))
    }

    pub fn under(api: &Api, policy: &Policy) -> Self {
        Self::of(api, |entry| {
            let (_, base) = policy.service_url()?;
            let allowing =
                policy.http.iter().filter_map(|rule| allowance(entry, rule, base, policy));
            Some(Vec::from_iter(allowing)).filter(|allowances| !allowances.is_empty())
        })
    }

    fn of<'a>(api: &Api, allowances: impl Fn(&Entry) -> Option<Vec<Allowance<'a>>>) -> Self {
        let (version, skipped) = (api.version.clone(), api.skipped.clone());
        let mut manifest =
            Manifest { kind: Kind::OpenApi, version, skipped, ..Manifest::default() };
        let mut operations = HashMap::new();
        for entry in &api.entries {
            let Some(allowances) = allowances(entry) else { continue };
            match &entry.operation {
                Ok(json) => {
                    let mut operation = serde_json::from_str(json).expect("it was written as one");
                    narrow(&mut operation, &allowances);
                    manifest.tools.push(operation.tool(&entry.name));
                    // The tool has it now, and it is most of an operation's memory.
                    operation.input.take();
                    operations.insert(entry.name.clone(), Arc::new(operation));
                }
                Err(why) => manifest.skipped.push(why.clone()),
            }
        }
        Self { manifest, operations, routes: Routes::of(api).into() }
    }
}

/// Whether some arguments make a request that this is the rule for, and that it allows. Egress
/// decides on each real request.
fn allowance<'a>(
    entry: &Entry,
    rule: &'a HttpRule,
    base: &Target,
    policy: &Policy,
) -> Option<Allowance<'a>> {
    // One that is skipped has a note for whoever allows its path, by any method.
    if entry.operation.is_ok() && !rule.methods.iter().any(|method| *method == *entry.method) {
        return None;
    }
    let fixed = rule.prefix.segments.get(base.segments.len()..).unwrap_or_default();
    let mut segments = template::without_fragment(&entry.path).split('/').skip(1);
    let mut path = String::new();
    for value in fixed {
        segments.next().filter(|segment| can_be(segment, value))?;
        path += &format!("/{}", style::escaped(&String::from_utf8_lossy(value)));
    }
    path.extend(segments.map(|segment| format!("/{segment}")));
    let request = Target::parse(&template::joined(&base.url, &path)).unwrap_or(base.clone());
    let applies = rule_for(&policy.http, &request).is_some_and(|found| std::ptr::eq(found, rule));
    applies.then_some(Allowance { rule, fixed })
}

fn narrow(operation: &mut Operation, allowances: &[Allowance<'_>]) {
    if let [only] = allowances {
        keep_path_secrets(operation, only);
    }
    let path = operation.path.clone();
    operation.remove_parameters(|parameter| match parameter.place {
        Location::Path => template::parameters(&path).all(|name| name != parameter.name),
        _ => !allowances.is_empty() && allowances.iter().all(|one| sets(one.rule, parameter)),
    });
    for parameter in operation.parameters.iter().filter(|one| one.place == Location::Path) {
        let whole = format!("{{{}}}", parameter.name);
        let Some(position) = path.split('/').skip(1).position(|segment| segment == whole) else {
            continue;
        };
        let values = allowances.iter().map(|one| one.fixed.get(position));
        let values = values.map(|value| value.map(|value| String::from_utf8_lossy(value)));
        if let Some(values) = values.collect::<Option<BTreeSet<_>>>().filter(|set| !set.is_empty())
        {
            let note = format!("The policy allows only: {}.", Vec::from_iter(values).join(", "));
            schema::add_note(&mut operation.input["properties"][&parameter.argument], &note);
        }
    }
}

fn sets(rule: &HttpRule, parameter: &Parameter) -> bool {
    let is_it = |name: &str| parameter.place.confuses(name, &parameter.name);
    match parameter.place {
        Location::Header => rule.headers.iter().any(|(name, _)| is_it(name.as_str())),
        _ => rule.query.iter().any(|(name, _)| is_it(name)),
    }
}

/// Where the rule has a secret in its path, the operation has the rule's text, and no parameter.
fn keep_path_secrets(operation: &mut Operation, allowance: &Allowance<'_>) {
    let mut segments: Vec<_> = operation.path.split('/').map(str::to_owned).collect();
    for (segment, value) in segments.iter_mut().skip(1).zip(allowance.fixed) {
        let value = String::from_utf8_lossy(value);
        if allowance
            .rule
            .path_secrets
            .iter()
            .any(|(name, _)| value.contains(&format!("{{{name}}}")))
        {
            *segment = style::escaped(&value);
        }
    }
    operation.path = segments.join("/");
}
