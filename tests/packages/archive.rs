//! The plain archive, and the samples that every package holds.

use super::User;
use crate::support::{mentions, package};

const CONFIG: &str = "home/.config/toolcell";

#[test]
fn the_archive_installs_samples_with_their_policies_and_data() {
    let user = User::new();
    let (project, archive) = (&user.project, package(&user.project, "archive"));
    std::fs::create_dir_all(project.path("home/.local/bin")).unwrap();
    user.run(&format!("tar -xzf '{}' --one-top-level=opt --strip-components=1", archive.display()))
        .exits(0);
    let link = project.path("home/.local/bin/toolcell");
    std::os::unix::fs::symlink(project.path("opt/bin/toolcell"), link).unwrap();
    user.installs_and_calls_a_sample();
    user.run("toolcell add files").exits(1).says("`toolcell add sample://files`");
    user.run("toolcell add sample://nothing").exits(2).says("the samples are calculate, files");
    user.run("toolcell add sample://../plugins/files").exits(2).says("there is no sample");

    user.run("toolcell add sample://files").exits(2).says("nothing was changed");
    assert!(!project.path(&format!("{CONFIG}/data")).exists());
    user.run("toolcell add sample://files --yes").exits(0).says("Its policy will let it");
    mentions(&user.run("toolcell call list_files").exits(0).stdout, "welcome.txt");
    let written = user.run("toolcell call write_file path=a content=b").exits(1).stdout;
    mentions(&written, "approval_denied");

    // An upgrade keeps the operator's policy and data.
    let (policy, welcome) =
        (format!("{CONFIG}/policies/files.toml"), format!("{CONFIG}/data/files/welcome.txt"));
    project.write(&policy, project.read(&policy).replace("write = true", "write = false"));
    project.write(&welcome, "mine");
    let sample = "opt/samples/plugins/files.wasm";
    let custom_section = [0, 2, 1, b'x'];
    project.write(
        sample,
        [std::fs::read(project.path(sample)).unwrap(), custom_section.into()].concat(),
    );
    user.run("toolcell add sample://files --yes").exits(0).says("installed `");
    mentions(&project.read(&policy), "write = false");
    assert_eq!(project.read(&welcome), "mine");

    for folder in ["plugins", "data"] {
        std::fs::remove_dir_all(project.path(&format!("{CONFIG}/{folder}"))).unwrap();
    }
    let synced = user.run("toolcell sync").exits(0).says("for the policies here, pass");
    assert_eq!(synced.stdout, "2 plugins ready, 2 fetched, 0 failed\n");
    mentions(&user.run("toolcell call list_files").exits(0).stdout, "welcome.txt");

    // Another plugin's grants do not go to a sample of the same name.
    project.write(&format!("{CONFIG}/policies/calculate.toml"), "[state]\n");
    user.run("toolcell add sample://calculate --yes").exits(2).says("has grants");
    project.run(&["add", "sample://calculate"]).exits(2).says("no samples came with this program");
}
