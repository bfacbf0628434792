"""The bare repository behind the GitHub stand-in."""

import os
import subprocess
from functools import cache

_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "GitHub"), ("EMAIL", "noreply@example.com"))
}


class Bare:
    def __init__(self, root):
        self.root = root
        self.run("init", "-q", "--bare", "-b", "main")
        self.run("config", "receive.hideRefs", "refs/pull")
        self.run("config", "uploadpack.hideRefs", "refs/forks")
        self.merged_tree = cache(self._merged_tree)
        self.missing = cache(self._missing)

    def run(self, *args, check=True):
        env = {"PATH": os.environ["PATH"], **_IDENTITY}
        done = subprocess.run(
            ["git", *args], cwd=self.root, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0 or not check, done.stderr
        return None if done.returncode else done.stdout.strip()

    def branches(self):
        lines = self.run("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in lines.splitlines())

    def merge(self, base, head, method, title):
        """The base's new tip."""
        tree = self.merged_tree(base, head)
        if method == "MERGE":
            return self._commit(tree, title, base, head)
        if method == "SQUASH":
            return self._commit(tree, title, base)
        for commit in self.run("rev-list", "--reverse", "--no-merges", f"{base}..{head}").split():
            # With the same parent as the commit, merging the two is a cherry-pick.
            twin = self._commit(f"{base}^{{tree}}", "twin", f"{commit}^")
            message = self.run("log", "-1", "--format=%B", commit)
            base = self._commit(self.merged_tree(twin, commit), message, base)
        return base

    def _commit(self, tree, message, *parents):
        return self.run(
            "commit-tree", tree, "-m", message, *(a for p in parents for a in ("-p", p))
        )

    def _merged_tree(self, base, head):
        """None where they conflict."""
        return self.run("merge-tree", "--write-tree", base, head, check=False)

    def _missing(self, holder, other):
        """How many commits of `other` are not in `holder`."""
        return int(self.run("rev-list", "--count", f"{holder}..{other}"))
