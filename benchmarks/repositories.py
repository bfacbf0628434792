"""Tries `ship verify --no-grade` on fresh clones of any checkouts, with no settings.

    python benchmarks/repositories.py CHECKOUT[:FILE] ...

A repository works when a comment added to a central source file exits 0, and a wrong operator in
that file turns a test gate red. Without FILE, that is the source file that changed most often.
The gates and what was left out are printed too, to be read against the project's CI. A repository
whose base is red does not work. It is tried again with that waived, and counted apart.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, String

from ship.bundle import Bundle
from ship.proof.layout import Layout

OPERATOR = re.compile(r"(?<= )(?:===?|!==?)(?= )")
TRIES = 3
"""A wrong operator on a line that no test reaches is green by hand too."""


def git(clone, *args):
    return subprocess.run(["git", *args], cwd=clone, capture_output=True, text=True).stdout


def wrong_operators(path):
    """The file's text with one comparison turned round, for a few spread through it."""
    text = path.read_text(errors="replace")
    prose = set()
    for start, token, word in get_lexer_for_filename(path.name).get_tokens_unprocessed(text):
        if token in Comment or token in String:
            prose.update(range(start, start + len(word)))
    places = [
        found.start()
        for found in OPERATOR.finditer(text)
        if found.start() not in prose and not text.startswith('== "__main__"', found.start())
    ]
    middle_first = sorted(places, key=lambda place: abs(places.index(place) - len(places) // 2))
    for place in middle_first[:: max(1, len(places) // TRIES)][:TRIES]:
        yield text[:place] + ("=" if text[place] == "!" else "!") + text[place + 1 :]


def central_file(clone):
    layout = Layout(Bundle())
    changed = Counter(git(clone, "log", "-1000", "--format=", "--name-only").splitlines())
    for name, _ in changed.most_common():
        aside = re.search(r"(^|/)(docs?|examples?|scripts?|setup|noxfile|bench\w*)[/.]", name)
        is_source = layout.is_code(name) and not (layout.is_test(name) or layout.steers(name))
        there = is_source and not aside and (clone / name).is_file()
        if there and len(list(wrong_operators(clone / name))) == TRIES:
            return name
    raise SystemExit(f"Name a source file of {clone.name}, as in CHECKOUT:FILE.")


def verify(clone, env, flags):
    command = [sys.executable, "-P", "-m", "ship", "verify", "--no-grade", "--json", *flags]
    start = time.monotonic()
    done = subprocess.run(command, cwd=clone, env=env, capture_output=True, text=True, input="")
    return done.returncode, json.loads(done.stdout), time.monotonic() - start


def outcome(checkout, name, folder):
    clone = folder / checkout.name
    # A copy keeps the submodules. Cleaned, it is what `git clone --recursive` gives.
    shutil.copytree(checkout, clone, symlinks=True)
    git(clone, "clean", "-qxdff")
    git(clone, "reset", "-q", "--hard")
    shutil.rmtree(clone / ".git/ship", ignore_errors=True)
    places = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "SHIP_WORKTREE_DIR")
    env = os.environ | {place: str(folder / place.lower()) for place in places}
    path = clone / (name or central_file(clone))
    text, broken = path.read_text(), list(wrong_operators(path))
    mark = "#" if path.suffix in (".py", ".rb") else "//"
    comment = "/* A comment. */" if path.suffix in (".c", ".h") else f"{mark} A comment."
    gap = "\n\n" if path.suffix == ".py" else "\n"
    path.write_text(f"{text}{gap}{comment}\n")
    for success, flags in (("works", []), ("works with a waiver", ["--allow-red-base"])):
        code, receipt, seconds = verify(clone, env, flags)
        where = path.relative_to(clone)
        print(f"{checkout.name}: a comment in {where} exits {code} ({seconds:.0f} s)", *flags)
        describe(receipt, code)
        if code != 2:
            return success if not code and notices(path, broken, clone, env, flags) else "fails"
    return "fails"


def describe(receipt, code):
    for gate in receipt.get("gates", ()):
        print(f"    {gate['name']}: {gate['command'][:100]!r}, {gate.get('problem') or 'passed'}")
    for step in receipt.get("left_out", ()):
        print(f"    left out: {step['step']}: {step['reason']}")
    if code:
        print(*receipt.get("error", {}).values(), *receipt.get("holds", ()), sep="\n")


def notices(path, broken, clone, env, flags):
    for text in broken:
        path.write_text(text)
        code, receipt, seconds = verify(clone, env, flags)
        red = [g["name"] for g in receipt.get("gates", ()) if not (g["passed"] or g["inherited"])]
        print(f"    a wrong operator exits {code} ({seconds:.0f} s):", *red)
        if code == 1 and any(name.startswith("tests") for name in red):
            return True
    return False


def main(arguments):
    results = defaultdict(list)
    for argument in arguments:
        given, _, name = argument.partition(":")
        checkout = Path(given).resolve()
        # Not in a temporary folder, where worktrees do not live either.
        with tempfile.TemporaryDirectory(prefix="ship-benchmark-", dir=Path.home()) as folder:
            results[outcome(checkout, name, Path(folder))].append(checkout.name)
    for result, names in results.items():
        print(f"{result}: {len(names)} of {len(arguments)}:", *names)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    main(sys.argv[1:])
