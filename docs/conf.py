"""Sphinx configuration for `make docs`."""

from typing import Any

project = "lt"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "signature"
autodoc_default_options = {"members": True, "imported-members": True}
napoleon_use_ivar = True


def _skip_scikit_learn(app: Any, what: str, name: str, member: Any, *rest: Any) -> bool | None:
    """Its metadata-routing methods are documented in its own manual."""
    return True if str(getattr(member, "__module__", "")).startswith("sklearn") else None


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _skip_scikit_learn)
