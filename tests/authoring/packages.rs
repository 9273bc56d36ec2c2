//! Python dependencies with native code. pip is real, and its index is a folder of wheels.

use crate::support::{Project, Ran, Running, tool};

const NATIVE: &str = "cp314-cp314-manylinux_2_28_x86_64";
const PURE: &str = "py3-none-any";
/// Each wheel's name, version, tag and requirement.
const WHEELS: [[&str; 4]; 8] = [
    ["report", "1.0", PURE, "tables"],
    ["tables", "3.0", PURE, "Fast_Core>=1"],
    ["fast_core", "1.5", NATIVE, ""],
    ["models", "2.0", PURE, "fast-core"],
    ["models", "1.9", PURE, ""],
    ["twin", "1.0", NATIVE, ""],
    ["twin", "1.0", PURE, ""],
    ["PyYAML", "6.0", NATIVE, ""],
];
const MAKE_WHEELS: &str = r#"import json, sys, zipfile
for name, version, tag, needs in json.loads(sys.argv[1]):
    with zipfile.ZipFile(f"{name}-{version}-{tag}.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", f"TAG = '{tag}'")
        record = f"{name}-{version}.dist-info"
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{record}/METADATA", about + (needs and f"Requires-Dist: {needs}\n"))
        wheel.writestr(f"{record}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        wheel.writestr(f"{record}/RECORD", "")
"#;

fn with_wheels() -> Project {
    let project = Project::with(&[]);
    project.run(&["new", "hello", "--lang", "python"]).exits(0);
    project.write("wheels/.keep", "");
    let mut python = tool("python");
    python.args(["-c", MAKE_WHEELS, &serde_json::json!(WHEELS).to_string()]);
    Running::start(python.current_dir(project.path("wheels"))).finish().exits(0);
    // The build stops once the packages are in place.
    project.write_program("bin/componentize-py", "#!/bin/sh\nexit 1");
    project
}

fn build(project: &Project, dependencies: &str) -> Ran {
    let manifest = format!("[project]\nname = 'hello'\ndependencies = [{dependencies}]");
    project.write("hello/pyproject.toml", manifest);
    let mut shell = project.with_toolchains("sh");
    shell.args(["-c", r#"PATH="$PWD/bin:$PATH" toolcell build hello"#]);
    shell.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", project.path("wheels"));
    Running::start(&mut shell).finish().exits(1)
}

#[test]
fn a_native_package_is_named_with_what_needs_it() {
    build(&with_wheels(), "'report', 'twin'")
        .says("`fast-core` 1.5 has some (it is needed by `tables` 3.0, which is needed by `report` 1.0)\n")
        .says("hint: use a pure Python package");
}

#[test]
fn an_older_version_is_told_at_every_build_until_it_is_pinned() {
    let project = with_wheels();
    for _ in 0..2 {
        build(&project, "'models', 'pyyaml'")
            .says("has models==1.9 in place of 2.0")
            .says("`fast-core`");
    }
    let pinned = build(&project, "'models==1.9'").says("`componentize-py` failed");
    assert!(!pinned.stderr.contains("warning"), "{}", pinned.stderr);
}

#[test]
fn native_code_that_is_optional_is_done_without() {
    let project = with_wheels();
    let built = build(&project, "'twin', 'pyyaml'").says("`componentize-py` failed");
    assert!(!built.stderr.contains("native code"), "{}", built.stderr);
    assert_eq!(project.read("hello/.toolcell/packages/twin.py"), format!("TAG = '{PURE}'"));
}
