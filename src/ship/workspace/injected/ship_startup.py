"""Starts the worktree's Python in place of the user's, which a gate has named by its full path.

The user's would still find the checkout's code, and packages that the change does not declare.
This is copied beside a worktree's environment as `sitecustomize`, and runs in the project's Python.
"""

import os
import sys
from importlib.machinery import PathFinder

HERE = __file__.rpartition(os.sep)[0]


def is_the_users() -> bool:
    try:
        return os.path.samefile(sys.prefix, HERE + "/users")
    except OSError:
        return False


def run_the_one_this_hides() -> None:
    later = sys.path[sys.path.index(HERE) + 1 :] if HERE in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


# Before Python 3.10 there is no record of the interpreter's own options.
if getattr(sys, "orig_argv", None) and is_the_users():
    python = HERE.rpartition(os.sep)[0] + "/venv/bin/python"
    os.execv(python, [python, *sys.orig_argv[1:]])
run_the_one_this_hides()
