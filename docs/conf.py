"""Sphinx configuration for `make docs`."""

import re
from typing import Any

project = html_title = "lt"
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
html_theme = "furo"
html_theme_options = {"light_css_variables": {"code-font-size": "74%"}}
html_show_copyright = False
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_default_options = {"members": True, "imported-members": True}
napoleon_custom_sections = [("Attributes", "params_style")]
# Without this, fitted attributes lose their trailing underscore.
strip_signature_backslash = True
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "ignore_pattern": r"(demo|wisconsin_study)\.py",
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "show_signature": False,
    "write_computation_times": False,
}


def _skip_scikit_learn(app: Any, what: str, name: str, member: Any, *rest: Any) -> bool | None:
    """Its metadata-routing methods are documented in its own manual."""
    return True if str(getattr(member, "__module__", "")).startswith("sklearn") else None


def _link_to_gallery(app: Any, page: str, source: list[str]) -> None:
    """Pages link to an example's script, so that the link also works in a clone."""
    source[0] = re.sub(r"\(\.\./examples/(plot_\w+)\.py\)", r"(gallery/\1.rst)", source[0])


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", _skip_scikit_learn)
    app.connect("source-read", _link_to_gallery)
