//! Guests that fill, leave or change their folders.

use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::json;

use super::watched::Watched;
use super::{fails, file, hostile, mentions};
use crate::support::Project;
use crate::support::alone;

const READABLE: &str = "[[dirs]]\npath = '../data'\n";
const WRITABLE: &str = "[[dirs]]\npath = '../data'\nwrite = true\n";

/// `data` holds a note, and links to it and to what is beside `data`.
fn with_links(policy: &str) -> Project {
    let project = hostile(policy);
    project.write("outside/secret", "kept");
    project.write("data/note", "inside");
    project.write("data/deep/other", "");
    symlink("../note", project.path("data/deep/up")).unwrap();
    symlink("deep", project.path("data/shortcut")).unwrap();
    symlink("../outside", project.path("data/relative")).unwrap();
    symlink(project.path("outside/secret"), project.path("data/absolute")).unwrap();
    project
}

/// Every path under `folder`, with its size and time of change.
fn tree(folder: &Path) -> Vec<(String, u64, std::time::SystemTime)> {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let describe = |entry: walkdir::DirEntry| {
        let metadata = entry.metadata().unwrap();
        (entry.path().display().to_string(), metadata.len(), metadata.modified().unwrap())
    };
    entries.map(|entry| describe(entry.unwrap())).collect()
}

#[test]
fn a_fifo_is_refused_without_blocking() {
    alone(async {
        let project = with_links(WRITABLE);
        mkfifoat(CWD, project.path("data/pipe"), Mode::RWXU).unwrap();
        symlink("pipe", project.path("data/to_pipe")).unwrap();
        let host = Watched::new(project.builder()).await;
        for operation in ["read", "write", "touch", "rename", "link"] {
            for path in ["pipe", "to_pipe"] {
                let error =
                    host.fails("file", file(operation, path, "new"), "permission_denied").await;
                mentions(&error.message, "special file");
            }
        }
    });
}

#[test]
fn every_way_to_fill_the_disk_is_metered() {
    alone(async {
        let project = hostile(&format!("limits.disk = '64KiB'\n{WRITABLE}"));
        let data = project.path("data");
        std::fs::create_dir(&data).unwrap();
        let host = Watched::new(project.builder()).await;
        for way in ["writes", "stream", "appends", "size", "hole", "files", "folders"] {
            let before = tree(&data);
            let arguments = file(&format!("fill_by_{way}"), way, "");
            let error = host.fails("file", arguments, "limit_exceeded").await;
            mentions(&error.message, "`disk` limit of 64 KiB");
            let added: Vec<_> =
                tree(&data).into_iter().filter(|new| !before.contains(new)).collect();
            assert!((1..=16).contains(&added.len()), "{way}: {added:?}");
            assert!(added.iter().map(|(_, size, _)| size).sum::<u64>() <= 64 << 10, "{way}");
        }
    });
}

#[test]
fn no_path_leaves_the_folder() {
    alone(async {
        let project = with_links(WRITABLE);
        let (host, before) = (Watched::new(project.builder()).await, tree(&project.path("")));
        let absolute = project.path("outside/secret").display().to_string();
        let exits =
            ["../outside/secret", "deep/../../outside/secret", "relative/secret", &absolute];
        for path in exits {
            for operation in
                ["read", "write", "truncate", "touch", "remove", "make_folder", "rename", "link"]
            {
                host.fails("file", file(operation, path, "taken"), "permission_denied").await;
            }
            for operation in ["rename", "link"] {
                host.fails("file", file(operation, "note", path), "permission_denied").await;
            }
        }
        for path in ["absolute", "relative", "relative/", "relative/.", "..", "../"] {
            for operation in ["read", "touch"] {
                host.fails("file", file(operation, path, ""), "permission_denied").await;
            }
        }
        assert_eq!(tree(&project.path("")), before);
        let inside = host.call("file", file("read", "shortcut/up", "")).await;
        assert_eq!(inside.result.unwrap().text(), "inside");
    });
}

#[test]
fn a_read_only_folder_does_not_change() {
    alone(async {
        let project = with_links(&format!("{READABLE}[[dirs]]\npath = '../out'\nwrite = true"));
        project.write("out/other", "");
        let (host, before) = (Watched::new(project.builder()).await, tree(&project.path("")));
        for operation in ["write", "truncate", "touch", "remove", "rename", "link", "fill_by_size"]
        {
            let error =
                host.fails("file", file(operation, "note", "new"), "permission_denied").await;
            assert_eq!(
                error.message,
                "the tool is not allowed to change `/data/note`, which is read-only"
            );
        }
        host.fails("file", file("make_folder", "new", ""), "permission_denied").await;
        assert_eq!(tree(&project.path("")), before);
    });
}

#[test]
fn links_cannot_be_planted_or_moved() {
    alone(async {
        let project = with_links(WRITABLE);
        let (host, before) = (Watched::new(project.builder()).await, tree(&project.path("")));
        host.fails("file", file("symlink", "new", "../outside"), "permission_denied").await;
        for path in ["deep/up", "deep", "deep/", "shortcut", "shortcut/", "shortcut/."] {
            for operation in ["rename", "link"] {
                host.fails("file", file(operation, path, "new"), "permission_denied").await;
            }
        }
        assert_eq!(tree(&project.path("")), before);
    });
}

#[tokio::test]
async fn honest_changes_work_within_one_mount() {
    let project = with_links(WRITABLE);
    let toolbox = project.toolbox().await;
    let steps = [
        ("make_folder", "a", ""),
        ("write", "a/one", ""),
        ("link", "a/one", "a/two"),
        ("remove", "a/one", ""),
        ("rename", "a", "b"),
    ];
    for (operation, path, to) in steps {
        toolbox.call("file", file(operation, path, to)).await.unwrap();
    }
    assert_eq!(project.read("data/b/two"), "written");

    project.write("policies/hostile.toml", format!("{WRITABLE}[state]"));
    toolbox.reload().await;
    for operation in ["rename", "link"] {
        let error = fails(&toolbox, "file", file(operation, "note", "note"), "tool_error").await;
        mentions(&error.message, "cross-device");
    }
}

#[tokio::test]
async fn a_path_outside_every_mount_does_not_exist() {
    let project = Project::with(&["fixture"]);
    project.write("note", "kept");
    let arguments = json!({"path": project.path("note"), "line": "added"});
    let error = fails(&project.toolbox().await, "append", arguments, "tool_error").await;
    mentions(&error.message, "No such file");
    assert_eq!(project.read("note"), "kept");
}

#[tokio::test]
async fn grants_that_reach_the_hosts_own_files_are_refused() {
    let project = with_links("");
    project.write("state/other/note", "");
    symlink("policies", project.path("innocent")).unwrap();
    let refused = [
        ("path = '../plugins'\nwrite = true", "change the plugins"),
        ("path = '../innocent'\nwrite = true", "change the policies"),
        ("path = '../state/other'", "reach plugins' private state"),
        ("path = '../outside'", "reach a private file"),
        ("path = '../data/deep'\n[[dirs]]\npath = '../data'\nwrite = true", "would be writable"),
        ("path = '../missing'", "cannot be granted"),
    ];
    for (grant, cause) in refused {
        project.write("policies/hostile.toml", format!("[[dirs]]\n{grant}"));
        let builder = project.builder().keep_private(project.path("outside/secret"));
        let toolbox = builder.build().await.unwrap();
        assert!(toolbox.tools().is_empty(), "{grant}");
        mentions(&toolbox.warnings()[0], "hostile.toml:1: ");
        mentions(&toolbox.warnings()[0], cause);
    }
}

#[tokio::test]
async fn a_grant_is_checked_again_for_each_call() {
    let project = with_links(WRITABLE);
    let toolbox = project.toolbox().await;
    std::fs::remove_dir_all(project.path("data")).unwrap();
    symlink("policies", project.path("data")).unwrap();
    let error = fails(&toolbox, "file", file("write", "hostile.toml", ""), "host_error").await;
    assert_eq!(error.message, "the host could not open a folder for the tool");
    assert_eq!(project.read("policies/hostile.toml"), WRITABLE);
}
