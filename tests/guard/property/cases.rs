//! Random policies, and random things for a model to do under them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// Three liars, an OpenAPI description and an MCP server.
pub const PLUGINS: [&str; 5] = ["a", "b", "c", "api", "mcp"];
/// A call with this is preapproved, where its policy has that.
pub const TAG: &str = "tagged";
pub const LIARS: usize = 3;
/// Of each kind that a plugin has: folders, and hosts.
pub const GRANTS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Labels {
    pub sensitive: Option<bool>,
    pub may_receive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Address {
    Public,
    Private,
    Wildcard,
}

#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub address: Address,
    pub gets_a_key: bool,
    pub labels: Labels,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Changes {
    Unsaid,
    Asked,
    AlwaysAsked,
    Allowed,
    ReadOnly,
    Preapproved,
    NamedInAdvance,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub folders: [Labels; GRANTS],
    pub state: Labels,
    pub hosts: [Host; GRANTS],
    pub has_a_secret: bool,
    pub changes: Changes,
}

/// A step of the liar. A service takes only the first, as a request.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub verb: &'static str,
    /// A folder or a host. For a folder, [`GRANTS`] is the state, and the next is another plugin's.
    pub grant: usize,
    pub is_redirected: bool,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub plugin: usize,
    pub steps: Vec<Step>,
    pub is_tagged: bool,
    pub encoding: usize,
    pub is_long: bool,
    pub fails: bool,
}

#[derive(Clone, Debug)]
pub enum Turn {
    Parallel(Vec<Call>),
    /// Each call carries the results of those before it.
    Script(Vec<Call>),
}

/// One question to the model, under one set of policies.
#[derive(Clone, Debug)]
pub struct Act {
    pub policies: Vec<Policy>,
    /// It comes in a new process, and not after a `/reload`.
    pub is_resumed: bool,
    pub turns: Vec<Turn>,
}

fn labels() -> impl Strategy<Value = Labels> {
    let sensitive = select(&[None, None, Some(true), Some(false), Some(false)][..]);
    (sensitive, prop::bool::weighted(0.2))
        .prop_map(|(sensitive, may_receive)| Labels { sensitive, may_receive })
}

fn host() -> impl Strategy<Value = Host> {
    let address =
        select(&[Address::Public, Address::Public, Address::Private, Address::Wildcard][..]);
    (address, prop::bool::weighted(0.3), labels()).prop_map(|(address, gets_a_key, labels)| {
        let is_exact = address != Address::Wildcard;
        let labels = Labels { may_receive: labels.may_receive && is_exact, ..labels };
        Host { address, gets_a_key: gets_a_key && is_exact, labels }
    })
}

fn policy() -> impl Strategy<Value = Policy> {
    use Changes::*;
    let changes = select(
        &[
            Unsaid,
            Unsaid,
            Unsaid,
            Asked,
            AlwaysAsked,
            Allowed,
            Allowed,
            ReadOnly,
            Preapproved,
            NamedInAdvance,
        ][..],
    );
    ([labels(), labels()], labels(), [host(), host()], prop::bool::weighted(0.15), changes)
        .prop_map(|(folders, state, hosts, has_a_secret, changes)| Policy {
            folders,
            state,
            hosts,
            has_a_secret,
            changes,
        })
}

fn call() -> impl Strategy<Value = Call> {
    let verbs = "read read read list secret get get get head post post late_post write write create mkdir rename link remove touch late_write";
    let step = (select(Vec::from_iter(verbs.split(' '))), 0..GRANTS + 2, prop::bool::weighted(0.3))
        .prop_map(|(verb, grant, is_redirected)| Step { verb, grant, is_redirected });
    let rarely = || prop::bool::weighted(0.2);
    (0..PLUGINS.len(), vec(step, 1..4), rarely(), 0..3_usize, rarely(), rarely()).prop_map(
        |(plugin, steps, is_tagged, encoding, is_long, fails)| Call {
            plugin,
            steps,
            is_tagged,
            encoding,
            is_long,
            fails,
        },
    )
}

/// One conversation.
pub fn case() -> impl Strategy<Value = Vec<Act>> {
    let turn = prop_oneof![
        4 => vec(call(), 1..5).prop_map(Turn::Parallel),
        1 => vec(call(), 2..5).prop_map(Turn::Script),
    ];
    let act = (vec(policy(), PLUGINS.len()), any::<bool>(), vec(turn, 2..5));
    vec(act.prop_map(|(policies, is_resumed, turns)| Act { policies, is_resumed, turns }), 3)
}
