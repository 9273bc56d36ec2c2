//! The ways by which what is in a sensitive place could get out, from the policies alone.

use crate::Toolbox;
use crate::activity::Place;
use crate::guard::secret_place;
use crate::toolbox::places::Granted;
use crate::toolbox::{OfferedTool, Plugin};

/// Every host can get every place through the model, so with many plugins a list must end.
const MAX_PLACES_NAMED: usize = 100;

/// A paragraph for each host, command and open folder that could get something.
pub(super) fn describe(toolbox: &Toolbox) -> Vec<String> {
    let (plugins, tools) = (toolbox.plugins(), toolbox.offered());
    let sensitive: Vec<_> = plugins.iter().flat_map(|it| toolbox.sensitive_places_of(it)).collect();
    let callers = Caller::all(&tools);
    let mut paragraphs = Vec::new();
    for plugin in &plugins {
        for exit in toolbox.places_of(plugin).iter().filter(|place| place.is_exit) {
            paragraphs.extend(paragraph(plugin, exit, &sensitive, &callers));
        }
    }
    paragraphs
}

/// A plugin with `[calls]`.
struct Caller<'a> {
    name: &'a str,
    /// Itself, and the plugins whose tools it may call.
    reaches: Vec<&'a str>,
}

impl<'a> Caller<'a> {
    fn all(tools: &'a [std::sync::Arc<OfferedTool>]) -> Vec<Self> {
        let mut callers: Vec<_> =
            tools.iter().filter(|it| it.plugin.policy.calls.is_some()).collect();
        callers.dedup_by_key(|caller| &caller.plugin.name);
        let of = |caller: &'a std::sync::Arc<OfferedTool>| {
            let called = tools.iter().filter(|other| caller.may_call(&other.tool)).chain([caller]);
            Self { name: &caller.plugin.name, reaches: called.map(|it| &*it.plugin.name).collect() }
        };
        callers.into_iter().map(of).collect()
    }
}

fn paragraph(
    plugin: &Plugin,
    exit: &Granted,
    sensitive: &[Place],
    callers: &[Caller<'_>],
) -> Option<String> {
    let (to, mut ways) = (&exit.labelled, Vec::new());
    let way = |how: &str, is_meant: &dyn Fn(&Place) -> bool| {
        let mut places = sensitive.iter().filter(|place| is_meant(place));
        let mut names: Vec<_> =
            places.by_ref().take(MAX_PLACES_NAMED).map(Place::to_string).collect();
        let more = places.count();
        if more > 0 {
            names.push(format!("and {more} more"));
        }
        (!names.is_empty()).then(|| format!("{how}: {}", names.join(", ")))
    };
    let is_given = |place: &Place| {
        let mut secrets =
            plugin.policy.env.iter().map(|entry| secret_place(&plugin.name, &entry.name));
        to.takes_own_secrets() && secrets.any(|secret| secret == *place)
    };
    let is_own = |place: &Place| place.plugin == plugin.name && *place != to.place;
    ways.extend(way("within its plugin", &|place| is_own(place) && !is_given(place)));
    if to.is_sensitive && exit.can_be_changed {
        ways.push("from itself, by a change such as a public comment".into());
    }
    for caller in callers.iter().filter(|caller| caller.reaches.contains(&&*plugin.name)) {
        let is_reached =
            |place: &Place| place.plugin != plugin.name && caller.reaches.contains(&&*place.plugin);
        ways.extend(way(&format!("through the calls of {}", caller.name), &is_reached));
    }
    ways.extend(way("through the model", &|place| place.plugin != plugin.name));
    let is_ever_asked = !ways.is_empty();
    ways.extend(way("as its plugin's own secret, which is never asked about", &is_given));

    let guard = match (to.may_receive, is_ever_asked) {
        (true, _) => "; `may_receive` lets that pass",
        (false, true) => "; `--guard` asks first",
        (false, false) => "",
    };
    let title = format!("{} could get private data{guard}", to.place);
    (!ways.is_empty()).then(|| format!("{title}\n{}", ways.join("\n")))
}
