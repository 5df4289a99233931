"""Sphinx settings. The source directory is the repository root, so the site has the README."""

project = "juntas"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
html_theme = "furo"
myst_heading_anchors = 3
autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": True}
autodoc_typehints = "none"
napoleon_use_ivar = True
strip_signature_backslash = True
default_role = "literal"
# The pages also link to source directories, and a shape such as (k,) is not a reference.
suppress_warnings = ["myst.xref_missing", "ref.python"]


def is_foreign(app, what, name, member, skip, options):
    """Return True to skip a method that is inherited from outside juntas, and None otherwise."""
    owner = getattr(member, "__module__", None) or ""
    return (what == "class" and callable(member) and not owner.startswith("juntas")) or None


def setup(app):
    app.connect("autodoc-skip-member", is_foreign)
