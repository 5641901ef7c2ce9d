"""Makes an installed tfprof self-contained: bundle.py BIN HELPERS. Prints its glibc floor.

It copies each library but the C library's own to HELPERS/bundled, with its licence. The programs
find them by a relative path, as LD_LIBRARY_PATH would also reach the profiled programs.
"""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

_OF_GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv|util)\.so|ld")


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _binaries(*folders: Path) -> list[Path]:
    files = (file for folder in folders for file in folder.iterdir() if file.is_file())
    return [file for file in files if file.read_bytes().startswith(b"\x7fELF")]


def _libraries_of(binary: Path) -> dict[str, Path]:
    found = re.findall(r"^\t(\S+) => (.+?)(?: \(0x\w+\))?$", _output("ldd", binary), re.MULTILINE)
    return {name: Path(path).resolve() for name, path in found if not _OF_GLIBC.match(name)}


def _licences_of(library: Path) -> Iterator[tuple[str, Path]]:
    """Each file, with the name of its conda or Debian package."""
    records = list(library.parents[1].glob("conda-meta/*.json"))
    for record in records:
        package = json.loads(record.read_text())
        if f"lib/{library.name}" in package["files"]:
            folder = Path(package["link"]["source"], "info", "licenses")
            yield from ((record.stem, file) for file in folder.rglob("*") if file.is_file())
    if not records:
        name = _output("dpkg-query", "--search", f"*/{library.name}").partition(":")[0]
        yield name, Path("/usr/share/doc", name, "copyright")


def main() -> None:
    programs, helpers = map(Path, sys.argv[1:])
    bundled = helpers / "bundled"
    bundled.mkdir()
    needs = {binary: _libraries_of(binary) for binary in _binaries(programs, helpers)}
    libraries = {name: path for found in needs.values() for name, path in found.items()}
    for name, library in libraries.items():
        shutil.copyfile(library, bundled / name)
        # A library's own path would take the place of the program's.
        _output("patchelf", "--remove-rpath", bundled / name)
        for package, licence in _licences_of(library):
            (bundled / "licences" / package).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(licence, bundled / "licences" / package / licence.name)
    for binary, found in needs.items():
        _output("patchelf", "--remove-rpath", binary)
        if found:
            path = "$ORIGIN/../lib/tfprof/bundled:$ORIGIN/bundled"
            _output("patchelf", "--force-rpath", "--set-rpath", path, binary)
    contents = (file.read_bytes() for file in _binaries(programs, helpers, bundled))
    minors = (int(minor) for each in contents for minor in re.findall(rb"GLIBC_2\.(\d+)", each))
    print(f"2.{max(minors)}")


if __name__ == "__main__":
    main()
