//! The npm package, its client, and the Vercel AI SDK.

use super::User;
use crate::agent::model::Wire;
use crate::support::{Running, package, repository, tool};

#[test]
fn the_npm_package_installs_and_its_client_serves_the_ai_sdk() {
    let user = User::new();
    let tarball = package(&user.project, "npm");
    user.project.write("package.json", r#"{"type": "module"}"#);
    user.run(&format!("npm install --no-audit --no-fund '{}'", tarball.display())).exits(0);
    assert!(!user.project.path("node_modules/ai").exists());
    user.installs_and_calls_a_sample();
    user.copy_in("../frozen/clients-1/program.js");
    assert_eq!(user.run("node program.js").exits(0).stdout, "true invalid_arguments true\n");
    user.copy_in("client.test.js");
    user.run("node --expose-gc client.test.js").exits(0);

    for name in ["ai", "@ai-sdk", "@types"] {
        let (ours, theirs) = (repository("node_modules"), user.project.path("node_modules"));
        std::os::unix::fs::symlink(ours.join(name), theirs.join(name)).unwrap();
    }
    user.copy_in("agent.ts");
    let mut compile = tool("tsc");
    compile.args("--strict --skipLibCheck --module nodenext --types node agent.ts".split(' '));
    Running::start(compile.current_dir(user.project.path(""))).finish().exits(0);
    user.runs_an_agent("node agent.js", Wire::Chat);
}
