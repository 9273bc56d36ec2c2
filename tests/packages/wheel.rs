//! The wheel, its client, and the three Python frameworks.

use super::User;
use crate::agent::model::{KEY, Model, Wire, calls, text};
use crate::support::{Running, commands_in, package, repository, tool};

#[test]
fn the_wheel_installs_and_its_client_serves_each_framework() {
    let user = User::new();
    let wheel = package(&user.project, "wheel");
    user.run(&format!("python3 -m venv .venv && pip install --quiet '{}'", wheel.display()))
        .exits(0);
    user.installs_and_calls_a_sample();
    let program =
        "import toolcell; print(toolcell.Toolbox().call('calculate', {'expression': '6*7'}))";
    assert_eq!(user.run(&format!("python -c \"{program}\"")).exits(0).stdout, "42\n");
    user.run("python -c 'import toolcell.langchain'").exits(1).says("langchain_core");
    user.copy_in("../frozen/clients-1/program.py");
    assert_eq!(user.run("python program.py").exits(0).stdout, "invalid_arguments True\ndone\n");

    // From here on, pytest and the frameworks come from the tests' own tools.
    let site = "import site; print(site.getsitepackages()[0])";
    let ours = Running::start(tool("python").args(["-c", site])).finish().exits(0).stdout;
    let theirs = user.run(&format!("python -c '{site}'")).exits(0).stdout;
    std::fs::write(format!("{}/tools.pth", theirs.trim()), ours).unwrap();
    user.copy_in("test_client.py");
    user.run("python -m pytest -q -W error test_client.py").exits(0);

    user.copy_in("agent.py");
    user.runs_an_agent("python agent.py openai_agents", Wire::Responses);
    user.runs_an_agent("python agent.py pydantic_ai", Wire::Chat);
    user.runs_an_agent("python agent.py langchain", Wire::Chat);
    user.runs_an_agent("python agent.py langchain_async", Wire::Chat);

    let example = std::fs::read(repository("examples/own_loop.py")).unwrap();
    user.project.write("examples/own_loop.py", example);
    user.runs_the_walkthroughs_loop();
}

impl User {
    fn runs_the_walkthroughs_loop(&self) {
        let turn = calls(&[
            ("calculate", r#"{"expression": "2^100"}"#),
            ("calculate", "{}"),
            ("-h", "{}"),
        ]);
        let model = Model::start(Wire::Chat, [turn, text("It is large.")]);
        let mut shell = self.shell(&commands_in("docs/walkthroughs.md", "Your own loop"));
        shell.env("OPENAI_BASE_URL", format!("{}/v1", model.server.url)).env("OPENAI_API_KEY", KEY);
        assert_eq!(Running::start(&mut shell).finish().exits(0).stdout, "It is large.\n");
        assert_eq!(
            model.outcomes(),
            ["1267650600228229401496703205376", "invalid_arguments", "unknown_tool"]
        );
    }
}
