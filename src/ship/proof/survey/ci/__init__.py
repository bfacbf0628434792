"""The checks that a project's CI runs on a pull request."""
