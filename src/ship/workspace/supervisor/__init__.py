"""Decides what Landlock cannot: which hosts and sockets are reached, and whose mode is changed.

It runs in the launcher, for every command and with no `site`, so it imports almost nothing.
"""
