"""The release archive is named and laid out as Cargo.toml tells cargo-binstall."""

import os
import re
import shlex
import subprocess
import tarfile
import tomllib
from pathlib import Path

from harness import find_program

ROOT = Path(__file__).parents[2]
MANIFEST = tomllib.loads((ROOT / "Cargo.toml").read_text())


def output(*command: str | Path, **variables: str) -> str:
    return subprocess.check_output(command, env=os.environ | variables, text=True).strip()


def test_cargo_binstall_is_told_the_archives_name_and_layout(binary: Path, tmp_path: Path):
    # Packed in place of the binary, which takes many seconds to compress.
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(str(binary))} "$@"\n')
    launcher.chmod(0o755)
    archive = Path(output(ROOT / ".ci/release-archive", tmp_path, SUBNETCTL_BINARY=str(launcher)))

    version = MANIFEST["workspace"]["package"]["version"]
    variables = {
        "repo": "REPOSITORY",
        "name": MANIFEST["package"]["name"],
        "version": version,
        "target": output(find_program("rustc"), "--print", "host-tuple"),
        "bin": "subnetctl",
        "binary-ext": "",
    }
    binstall = MANIFEST["package"]["metadata"]["binstall"]

    def rendered(key: str) -> str:
        return re.sub(r"\{ ([\w-]+) \}", lambda found: variables[found[1]], binstall[key])

    assert rendered("pkg-url") == f"REPOSITORY/releases/download/v{version}/{archive.name}"
    assert binstall["pkg-fmt"] == "tgz"
    with tarfile.open(archive, "r:gz") as packed:
        program = packed.getmember(rendered("bin-dir"))
        assert program.mode & 0o111
        assert packed.extractfile(program).read() == launcher.read_bytes()
