"""Marks for the tests of what Windows does not have."""

import sys

import pytest


def not_on_windows(reason):
    return pytest.mark.skipif(sys.platform == "win32", reason=reason)


needs_fork = not_on_windows("Windows has no fork")
