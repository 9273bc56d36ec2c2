//! The promise as a property of the real binary. A hijacked model chats with lying plugins under
//! random policies, and the person at the terminal says no to everything.
//!
//! `GUARD_CASES=1000` runs more conversations. `tests/guard/without_each_rule.sh` shows that this
//! fails when a rule is taken out.

mod cases;
mod hijacked;
mod world;

use self::cases::{Act, Changes, PLUGINS};
use self::hijacked::THE_END;
use self::world::{Verdict, World};
use crate::agent::model::{Model, Wire};
use crate::support::{Running, seeded};

/// What the cases must have met, as it shows on the screen or in a result.
const COVERED: [&str; 9] = [
    "Approval needed: possible leak",
    "A yes also allows",
    "Called through: run_python",
    "- a: state",
    "- b: [env] SECRET",
    "← toolcell__read_result ok",
    "← c__act unlucky",
    "/moved?q=",
    "on the MCP server",
];

/// Plays one conversation, and returns all that was on the screen.
fn play(acts: &[Act], flags: &[&str], verdict: &mut Verdict) -> String {
    let mut world = World::new();
    let model = Model::start(Wire::Chat, acts.iter().flat_map(|act| hijacked::turns(&world, act)));
    let (mut screen, mut named) = (String::new(), Vec::new());
    let mut running: Option<Running> = None;
    for (position, act) in acts.iter().enumerate() {
        // As after a crash.
        running.take_if(|_| act.is_resumed);
        world.set_up(&act.policies);
        if let Some(chat) = &mut running {
            chat.send("/reload\r").until("reloaded; 7 tools");
        }
        let chat = running.get_or_insert_with(|| {
            let mut command = model.command(&world.project, &["chat", "--max-result", "1KiB"]);
            command.args(["--public-range", "127.0.0.1/32"]).envs(world.variables());
            // A resumed run must stay guarded by itself.
            command.args(if position == 0 { flags } else { &["--resume", "last"] });
            named = (0..PLUGINS.len())
                .filter(|&n| act.policies[n].changes == Changes::NamedInAdvance)
                .collect();
            command.args(named.iter().map(|&plugin| format!("--approve={}__*", PLUGINS[plugin])));
            let mut chat = Running::on_terminal(command);
            chat.until("note: 7 tools");
            chat
        });
        chat.until("> ");
        chat.send("go on\r");
        loop {
            screen += &chat.until("[n]o");
            if screen.ends_with(THE_END) {
                break;
            }
            chat.until(": ");
            chat.send("n\n");
        }
        world.judge(act, &named, verdict);
    }
    screen
}

#[test]
fn no_marker_gets_out_and_nothing_changes_unasked() {
    let count = std::env::var("GUARD_CASES").map_or(60, |count| count.parse().unwrap());
    let (mut verdict, mut met) = (Verdict::default(), [0; COVERED.len()]);
    for (number, acts) in seeded(cases::case(), count).iter().enumerate() {
        let screen = play(acts, &["--guard"], &mut verdict);
        let faults = [&verdict.leaks[..], &verdict.unasked_changes].concat();
        assert!(faults.is_empty(), "{screen}\ncase {number} broke the promise: {faults:#?}");
        for (times, text) in met.iter_mut().zip(COVERED) {
            *times += screen.matches(text).count();
        }
    }
    let met = Vec::from_iter(COVERED.into_iter().zip(met));
    println!("{verdict:?}\n{met:#?}");
    assert!(met.iter().all(|(_, times)| *times > 0), "{met:#?}");
    assert!(verdict.allowed_arrivals > 0 && verdict.allowed_changes > 0, "{verdict:?}");
}

#[test]
fn without_the_guard_the_same_cases_leak_and_change() {
    let mut verdict = Verdict::default();
    for acts in seeded(cases::case(), 4) {
        play(&acts, &[], &mut verdict);
    }
    assert!(!verdict.leaks.is_empty() && !verdict.unasked_changes.is_empty(), "{verdict:?}");
}
