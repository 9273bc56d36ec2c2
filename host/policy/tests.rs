use std::path::Path;
use std::time::Duration;

use ::http::Method;
use proptest::prelude::*;
use proptest::sample::select;

use super::http::{remedy, rule_for};
use super::target::Target;
use super::{Limits, Policy, Result};

const CLEAN: &str = r#"
[limits]
memory = "64MiB"
disk = 2000000
timeout = "1500ms"

[[dirs]]
path = "../data"
mount = "/data"

[[http]]
url = "https://xn--bcher-kva.example/v1/"
methods = ["GET", "POST"]
headers = { authorization = "Bearer ${TOKEN}" }

[env]
UNITS = { value = "${UNITS:-metric}", secret = true }

[tools.send]
description = """
Sends
it."""
arguments = { required = ["to"], properties.to.maxLength = 1_000 }
"#;

fn parse(text: &str) -> Result<Policy> {
    Policy::parse(text, Path::new("/policies"))
}

/// All that a policy means, without its digest.
fn meaning(text: &str) -> String {
    let policy = parse(text).unwrap_or_else(|error| panic!("{error:?} in {text:?}"));
    let headers: Vec<_> = policy.http.iter().map(|rule| &rule.headers).collect();
    let tool = (
        policy.tools.description("send"),
        policy.tools.arguments("send").map(|rules| &rules.value),
    );
    format!("{:?}", (policy.limits, policy.grants(), headers, &policy.env, tool))
}

#[test]
fn an_empty_policy_grants_nothing() {
    for text in ["", "\u{feff}", "# nothing\r\n"] {
        let policy = parse(text).unwrap();
        assert_eq!((policy.limits, policy.grants()), (Limits::default(), Vec::new()));
    }
}

#[test]
fn policies_as_people_save_them_read_like_clean_ones() {
    let changes = [
        ("\n", "\r\n"),
        ("\n[limits]", "\u{feff}[limits]"),
        (" = ", "\t=   "),
        ("\"64MiB\"", "'64 MiB' # plenty"),
        ("64MiB", " 64mib "),
        ("2000000", "\"2MB\""),
        ("2000000", "2_000_000"),
        ("1500ms", "1.5s"),
        ("1500ms", "1s 500ms"),
        ("\"/data\"", "\"/data/\""),
        ("https://xn--bcher-kva.example", "HTTPS://BÜCHER.Example.:443"),
        ("\"POST\"", "\"post\","),
        ("authorization", "Authorization"),
    ];
    for (from, to) in changes {
        assert!(CLEAN.contains(from));
        assert_eq!(meaning(&CLEAN.replace(from, to)), meaning(CLEAN), "{to:?}");
    }
}

#[test]
fn an_invalid_policy_is_refused_with_its_line_and_cause() {
    let invalid = [
        ("[limits\n", "1: not valid TOML"),
        ("[limits]\nfuel = 1\nfuel = 2", "3: not valid TOML: duplicate key"),
        ("\r\n[limit]", "2: unknown key `limit`; the nearest is `limits`"),
        ("sha256 = 'abc'", "1: `sha256` must be 64 hexadecimal digits"),
        ("limits.fuel = 0", "1: `fuel` must be more than 0"),
        ("limits.fuel = -1", "1: `fuel` must be between 0 and"),
        ("limits.fuel = 1e9", "1: `fuel` must be a whole number"),
        ("limits.memory = '1,5 GB'", "1: `memory` must be a size"),
        ("limits.timeout = 30", "1: `timeout` must be a time such as \"30s\""),
        ("limits.timeout = '1y'", "1: `timeout` must be at most 7 days"),
        ("limits.calls_per_minute = 0", "1: `calls_per_minute` must be between 1 and"),
        ("[dirs]\npath = 'a'", "1: `dirs` is a list: write `[[dirs]]`"),
        ("\n[[dirs]]\nmount = '/a'", "2: `dirs` needs a `path`"),
        ("[[dirs]]\npath = 'a'\nwrite = 'no'", "3: `write` must be true or false"),
        ("[[dirs]]\npath = 'a'\nmount = '/a/../b'", "3: `mount` must be an absolute path"),
        ("[tmp]\n[[dirs]]\npath = 'tmp'", "2: `dirs` mounts a second folder at `/tmp`"),
        ("[state]\n[[dirs]]\npath = 'state'", "2: `dirs` mounts a second folder at `/state`"),
        ("[[http]]\nurl = 'a.test'", "2: `url` must start with `https://`"),
        ("[[http]]\nurl = 'https://a.test/v1/*'", "2: `url` may use `*` only as the host"),
        ("[[http]]\nurl = 'https://*a.test'", "2: `url` may use `*` only as the host"),
        ("[[http]]\nurl = 'https://a.test/?k=1'", "2: `url` cannot have a query"),
        ("[[http]]\nurl = '${V:-a.test}'", "2: `url` must start with `https://` or `http://`; it"),
        ("[service]", "1: `service` needs either a `url` or a `command`"),
        ("[service]\nurl = 'https://*.a.test'", "2: `url` needs an exact host"),
        ("[service]\ncommand = 'npx a'", "2: `command` must be a list of words"),
        ("[service]\ncommand = []", "2: `command` must start with a program"),
        ("[service]\ncommand = ['a']", "1: `service` has a `command`, which no sandbox holds"),
        ("[service]\ncommand = ['a']\nunsandboxed = false", "1: `service` has a `command`"),
        ("[service]\nurl = 'https://a.test'\nunsandboxed = true", "1: `service` can have"),
        (
            "[[http]]\nurl = 'https://a.test'\nmethods = ['TRACE']",
            "3: `methods` cannot allow TRACE",
        ),
        (
            "[[http]]\nurl = 'https://a.test'\nmethods = ['PSOT']",
            "3: `methods` has the unknown method",
        ),
        (
            "[[http]]\nurl = 'https://a.test'\nheaders.Host = 'b'",
            "3: `Host` is a header that only the host",
        ),
        (
            "[[http]]\nurl = 'https://a.test'\nheaders = { Key = '1', key = '2' }",
            "3: `headers` sets `key` twice",
        ),
        ("[[http]]\nurl = 'https://*.a.test'\nquery.k = '${K}'", "2: `url` needs an exact host"),
        (
            "[[http]]\nurl = 'http://a.test'\nheaders.k = '${K}'",
            "2: `url` needs `https://` or a loopback",
        ),
        (
            "[[http]]\nurl = 'https://a.test/v'\n[[http]]\nurl = 'https://A.test:443/%76/'",
            "4: `url` ties with the rule at line 1",
        ),
        (
            "[[http]]\nurl = 'https://a.test/bot/'\npath_secrets.KEY = '${K}'",
            "3: `KEY` needs `{KEY}` in the path",
        ),
        (
            "[[http]]\nurl = 'https://*.a.test/{KEY}'\npath_secrets.KEY = '${K}'",
            "2: `url` needs an exact host",
        ),
        ("env.A = '$HOME'", "1: `A` has a stray `$`"),
        ("env.A = 5", "1: `A` must be a string in quotes"),
        ("env.A = { secret = true }", "1: `A` needs a `value`"),
        ("tools.a.aproval = true", "1: unknown key `aproval`; the nearest is `approval`"),
        (
            "[tools.a.arguments]\nproperties.to.patern = 'x'",
            "2: unknown schema keyword `patern`; the nearest is `pattern`",
        ),
        ("[tools.a.arguments]\nanyOf = [{ format = 'email' }]", "2: `format` is only a note"),
        ("[tools.a.arguments]\nproperties.to.pattern = '('", "1: `arguments` "),
        ("[tools.a.arguments]\nrequired = 'to'", "1: `arguments` "),
        ("[tools.a.arguments]\n'$ref' = 'other.json'", "1: `arguments` "),
    ];
    for (text, expected) in invalid {
        let message = parse(text).expect_err(text).in_file("p.toml");
        assert!(message.starts_with(&format!("p.toml:{expected}")), "{text:?}: {message}");
    }
}

#[test]
fn characters_that_only_look_right_are_named() {
    for text in ["env.A\u{a0}= 'x'", "env.A =\u{a0}'x'", "env.A = “x”"] {
        assert!(
            parse(text).unwrap_err().cause.ends_with("no-break space or a curly quote"),
            "{text}"
        );
    }
}

#[test]
fn urls_that_a_server_could_read_otherwise_are_refused() {
    let authorities = [
        "",
        "u@a.test",
        "u:p@a.test",
        "a.test:",
        "a.test:0",
        "a.test:65536",
        "a.test:x",
        "a..test",
        "a.test\\@b.test",
        "a.\ttest",
    ];
    let paths = [
        "..",
        "a/.",
        "%2e%2e/a",
        "%25252e/a",
        "a%2f..%2fb",
        "..;a",
        "..%20/a",
        "a\\b",
        "a%5cb",
        "a%00",
    ];
    let urls = authorities.map(|authority| format!("https://{authority}/"));
    for url in urls.into_iter().chain(paths.map(|path| format!("https://a.test/{path}"))) {
        assert!(Target::parse(&url).is_err(), "{url}");
    }
    for path in ["a..b/.c/...", "a%2Fb", "100%25", "@me", "?next=../a\\b"] {
        assert!(Target::parse(&format!("https://a.test/{path}")).is_ok(), "{path}");
    }
}

/// A URL in parts, from so few that rules and requests often meet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Parts {
    secure: bool,
    labels: Vec<&'static str>,
    port: Option<u16>,
    segments: Vec<&'static str>,
}

impl Parts {
    fn any(segments: &'static [&'static str], depth: usize) -> impl Strategy<Value = Self> {
        let labels = prop::collection::vec(select(&["a", "ba"][..]), 0..=depth);
        let segments = prop::collection::vec(select(segments), 0..=depth);
        (prop::bool::weighted(0.9), labels, prop::option::weighted(0.1, Just(8443)), segments)
            .prop_map(|(secure, labels, port, segments)| Self { secure, labels, port, segments })
    }

    fn url(&self, wildcard: bool) -> String {
        let scheme = if self.secure { "https" } else { "http" };
        let labels = wildcard.then_some("*").into_iter().chain(self.labels.iter().copied());
        let host = labels.chain(["test"]).collect::<Vec<_>>().join(".");
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        format!("{scheme}://{host}{port}/{}", self.segments.join("/"))
    }

    /// The same URL, as another program might write it.
    fn respelt(&self) -> String {
        let (scheme, usual_port) = if self.secure { ("HTTPS", 443) } else { ("Http", 80) };
        let host: String = self.labels.iter().map(|label| label.to_uppercase() + ".").collect();
        let path = self.segments.join("/").replace('v', "%76");
        format!("{scheme}://{host}Test.:{}/{path}/?q=/v/v#/v", self.port.unwrap_or(usual_port))
    }

    fn covers(&self, wildcard: bool, request: &Self) -> bool {
        request.labels.ends_with(&self.labels)
            && (request.labels.len() > self.labels.len()) == wildcard
            && (self.secure, self.port) == (request.secure, request.port)
            && request.segments.starts_with(&self.segments)
    }
}

/// Rules as (wildcard, URL), and a policy with each on two lines.
fn rules() -> impl Strategy<Value = (Vec<(bool, Parts)>, String)> {
    prop::collection::btree_set((any::<bool>(), Parts::any(&["v", "v1"], 2)), 0..16).prop_map(
        |rules| {
            let lines = rules
                .iter()
                .map(|(wildcard, parts)| format!("[[http]]\nurl = '{}'\n", parts.url(*wildcard)));
            let text = lines.collect();
            (rules.into_iter().collect(), text)
        },
    )
}

proptest! {
    #![proptest_config(crate::util::seeded(512))]

    #[test]
    fn the_most_specific_host_and_then_the_longest_path_applies(
        (rules, text) in rules(),
        request in Parts::any(&["v", "v1", "v%2Fv"], 3),
    ) {
        let covering = rules.iter().enumerate().filter(|(_, (wildcard, rule))| rule.covers(*wildcard, &request));
        let best = covering.max_by_key(|(_, (wildcard, rule))| (!wildcard, rule.labels.len(), rule.segments.len()));
        let policy = parse(&text).unwrap();
        for url in [request.url(false), request.respelt()] {
            let found = rule_for(&policy.http, &Target::parse(&url).unwrap());
            prop_assert_eq!(found.map(|rule| rule.line / 2), best.map(|(index, _)| index), "{}", url);
        }
    }

    #[test]
    fn a_remedy_allows_its_request_when_pasted(
        (_, text) in rules(),
        request in Parts::any(&["v", "v1", "", "*", "${A}", "'\"", "é", "%ff", "a%2Fb"], 3),
    ) {
        let target = Target::parse(&request.url(false)).unwrap();
        let remedy = remedy(&parse(&text).unwrap().http, &Method::PUT, &target, false).unwrap();
        let (instruction, new_lines) = remedy.split_once(":\n").unwrap();
        let mut lines: Vec<_> = text.lines().collect();
        if let Some(line) = instruction.split(' ').find_map(|word| word.parse::<usize>().ok()) {
            lines.drain(line - 1..=line);
        }
        lines.push(new_lines);
        let policy = parse(&lines.join("\n")).unwrap();
        prop_assert!(rule_for(&policy.http, &target).unwrap().methods.contains(&Method::PUT));
    }

    #[test]
    fn limits_read_as_written(
        fuel in 1..=u64::MAX,
        count in 1..100_000u64,
        (unit, bytes) in select(&[("B", 1), ("kB", 1000), ("KiB", 1 << 10), ("MB", 1_000_000), ("mib", 1 << 20), ("GiB", 1u64 << 30)][..]),
        space in " ?",
        end in "\r?\n",
    ) {
        let seconds = format!("{}.{:03}", count / 1000, count % 1000);
        let text = format!("[limits]{end}fuel = {fuel}{end}memory = '{count}{space}{unit}'{end}timeout = '{seconds}{space}s'");
        let expected = Limits { fuel, memory: count * bytes, timeout: Duration::from_millis(count), ..Limits::default() };
        prop_assert_eq!(parse(&text).unwrap().limits, expected);
    }

    #[test]
    fn a_damaged_policy_parses_or_names_one_of_its_lines(
        at in 0..CLEAN.len(),
        removed in 0..12usize,
        inserted in r#"[\[\]{}"'=.,$*#\n\\a0é-]{0,4}"#,
    ) {
        let mut text = CLEAN.to_owned();
        text.replace_range(at..CLEAN.len().min(at + removed), &inserted);
        if let Err(error) = parse(&text) {
            prop_assert!(error.line.is_some_and(|line| line <= text.split('\n').count()), "{error:?}");
        }
    }

    #[test]
    fn an_unknown_key_is_refused_in_every_table(
        header in select(&["[limits]\n", "[[dirs]]\n", "[[http]]\n", "[tools.send]\n"][..]),
        key in "x[a-z]{0,8}",
    ) {
        let error = parse(&CLEAN.replace(header, &format!("{header}{key} = 1\n"))).unwrap_err();
        let line = CLEAN.lines().position(|line| line == header.trim()).unwrap() + 2;
        prop_assert_eq!(error.line, Some(line));
        prop_assert!(error.cause.starts_with(&format!("unknown key `{key}`")), "{error:?}");
    }
}
