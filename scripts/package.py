"""Packs a binary and the built samples as a wheel, an npm package and a plain archive.

It needs the `wheel` package, and `npm` and `tsc` on the path.
"""

import argparse
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
MANIFEST = tomllib.loads((ROOT / "Cargo.toml").read_text())
VERSION = MANIFEST["workspace"]["package"]["version"]
LICENSES = ["LICENSE-MIT", "LICENSE-APACHE"]


class Platform(NamedTuple):
    wheel_tag: str
    npm_os: str
    npm_cpu: str

    @property
    def label(self) -> str:
        return f"{self.npm_os}-{self.npm_cpu}"


# Each tag names the oldest system that scripts/dist.sh builds for.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": Platform("manylinux_2_17_x86_64", "linux", "x64"),
    "aarch64-unknown-linux-gnu": Platform("manylinux_2_17_aarch64", "linux", "arm64"),
    "x86_64-apple-darwin": Platform("macosx_11_0_x86_64", "darwin", "x64"),
    "aarch64-apple-darwin": Platform("macosx_11_0_arm64", "darwin", "arm64"),
}


def gather(binary: Path, plugins: Path, to: Path) -> None:
    """What every package holds. The binary looks for `samples` beside its `bin`."""
    (to / "bin").mkdir(parents=True)
    shutil.copy(binary, to / "bin/toolcell")
    for name in LICENSES:
        shutil.copy(ROOT / name, to)
    samples = to / "samples"
    for folder in ["plugins", "policies", "data/files", "data/shop"]:
        (samples / folder).mkdir(parents=True)
    for plugin in plugins.glob("*.wasm"):
        shutil.copy(plugin, samples / "plugins")
        policy = ROOT / f"policies/{plugin.stem}.toml"
        if policy.exists():
            shutil.copy(policy, samples / "policies")
    # The checkout's own data may hold whatever a model has written there.
    shutil.copy(ROOT / "data/files/welcome.txt", samples / "data/files")
    with closing(sqlite3.connect(samples / "data/shop/shop.db")) as shop:
        shop.executescript((ROOT / "data/shop/shop.sql").read_text())


def pack_archive(common: Path, work: Path, platform: Platform, out: Path) -> None:
    name = f"toolcell-{VERSION}-{platform.label}"
    shutil.copytree(common, work / name)
    for folder in ["docs", "deploy", "examples", "wit"]:
        shutil.copytree(ROOT / folder, work / name / folder)
    for page in ["README.md", "SECURITY.md"]:
        shutil.copy(ROOT / page, work / name)
    shutil.make_archive(str(out / name), "gztar", work, name, owner="root", group="root")


def pack_wheel(common: Path, work: Path, platform: Platform, out: Path) -> None:
    shutil.copytree(ROOT / "clients/python", work, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(common, work / "toolcell", dirs_exist_ok=True)
    files = {
        "METADATA": [
            "Metadata-Version: 2.4",
            "Name: toolcell",
            f"Version: {VERSION}",
            f"Summary: {MANIFEST['package']['description']}",
            f"License-Expression: {MANIFEST['workspace']['package']['license']}",
            "Requires-Python: >=3.10",
        ],
        "WHEEL": [
            "Wheel-Version: 1.0",
            "Generator: toolcell",
            "Root-Is-Purelib: false",
            f"Tag: py3-none-{platform.wheel_tag}",
        ],
        "entry_points.txt": ["[console_scripts]", "toolcell = _toolcell_command:main"],
    }
    info = work / f"toolcell-{VERSION}.dist-info"
    info.mkdir()
    for name, lines in files.items():
        (info / name).write_text("\n".join(lines) + "\n")
    run(sys.executable, "-m", "wheel", "pack", work, "--dest-dir", out)


def pack_npm(common: Path, work: Path, platform: Platform, out: Path) -> None:
    shutil.copytree(common, work)
    run("tsc", "--project", ROOT / "clients/node", "--outDir", work / "lib")
    package = json.loads((ROOT / "clients/node/package.json").read_text())
    package |= {"version": VERSION, "os": [platform.npm_os], "cpu": [platform.npm_cpu]}
    (work / "package.json").write_text(json.dumps(package, indent=2) + "\n")
    run("npm", "pack", "--loglevel=error", "--pack-destination", work.parent, work)
    packed = work.parent / f"toolcell-{VERSION}.tgz"
    shutil.move(packed, out / f"toolcell-{VERSION}-{platform.label}-npm.tgz")


def run(*words: str | Path) -> None:
    subprocess.run(words, check=True, stdout=sys.stderr)


def main() -> None:
    packers = {"wheel": pack_wheel, "npm": pack_npm, "archive": pack_archive}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--plugins", type=Path, required=True, help="the built samples")
    parser.add_argument("--target", choices=PLATFORMS, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--only", choices=packers)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        common = Path(temporary) / "common"
        gather(args.binary, args.plugins, common)
        for name in [args.only] if args.only else packers:
            packers[name](
                common, Path(temporary) / name, PLATFORMS[args.target], args.out.resolve()
            )


if __name__ == "__main__":
    main()
