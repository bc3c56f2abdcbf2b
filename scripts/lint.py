"""Checks the layout and lints of C++ and Python: all of it, or the files given."""

import argparse
import functools
import hashlib
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/release"
# This script runs on the interpreter in the dependency folder's venv.
TOOLS = Path(sys.prefix) / "bin"
PASSED = Path(sys.prefix).parent / "clang-tidy-passed"
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-w"]
TIDY_PROCESSES = 2
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def project_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def check(tool: Sequence[str | Path], files: Sequence[Path]) -> bool:
    return not files or subprocess.run([*tool, *files], cwd=ROOT, check=False).returncode == 0


@functools.cache
def includes(file: Path) -> set[Path]:
    names = INCLUDE.findall(file.read_text())
    places = (folder / name for name in names for folder in (file.parent, ROOT))
    return {place.resolve() for place in places if place.is_file()}


def with_headers(source: Path) -> set[Path]:
    found = {source}
    while more := {header for file in found for header in includes(file)} - found:
        found |= more
    return found


@functools.cache
def tidy_version() -> str:
    # The later lines name the host's CPU.
    return subprocess.check_output([TIDY[0], "--version"], text=True).splitlines()[0]


def fingerprint(source: Path, command: str) -> str:
    """Covers all that decides clang-tidy's verdict, and not the place of the checkout."""
    inputs = with_headers(source)
    inputs |= {f / ".clang-tidy" for f in source.parents if f.is_relative_to(ROOT)}
    parts = [tidy_version(), *TIDY, command.replace(str(ROOT), "")]
    parts.append((PASSED.parent / "arrow.stamp").read_text())  # Its path names no version.
    for file in sorted(filter(Path.is_file, inputs)):
        parts += [str(file.relative_to(ROOT)), file.read_text()]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


def tidy_one(source: Path, command: str | None) -> bool:
    if command is None:
        print(f"{source}: no target builds this file, so clang-tidy cannot check it.")
        return False
    stamp = PASSED / fingerprint(source, command)
    if stamp.exists():
        return True
    result = subprocess.run(
        [*TIDY, "-p", BUILD, source], capture_output=True, text=True, check=False
    )
    print(f"clang-tidy {source.relative_to(ROOT)}", flush=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def tidy(files: Sequence[Path]) -> bool:
    """Checks the sources among `files`, and those that include a header among them."""
    if not files:
        return True
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    sources = {file for file in files if file.suffix == ".cpp"}
    sources |= {source for source in commands if with_headers(source).intersection(files)}
    PASSED.mkdir(exist_ok=True)
    with ThreadPoolExecutor(TIDY_PROCESSES) as pool:
        verdicts = list(pool.map(lambda s: tidy_one(s, commands.get(s)), sorted(sources)))
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=lambda name: Path(name).resolve())
    parser.add_argument("--fix", action="store_true", help="format the files, and check nothing")
    arguments = parser.parse_args()
    files = arguments.files or project_files()
    cpp = [file for file in files if file.suffix in (".cpp", ".hpp")]
    python = [file for file in files if file.suffix == ".py"]
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]
    ruff = TOOLS / "ruff"
    if arguments.fix:
        verdicts = [
            check(["clang-format-19", "-i"], cpp),
            check([ruff, "check", "--quiet", "--select=I", "--fix"], python),
            check([ruff, "format", "--quiet"], python),
        ]
    else:
        verdicts = [
            check(["clang-format-19", "--dry-run", "--Werror"], cpp),
            check([ruff, "check", "--quiet"], python),
            check([ruff, "format", "--quiet", "--diff"], python),
            check([TOOLS / "mypy", "--no-error-summary"], typed),
            tidy(cpp),
        ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
