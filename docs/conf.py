"""Sphinx settings. Build with ``python -m sphinx -W docs docs/_build``."""

from pathlib import Path

project = "sklearn-compmodel"

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
]
exclude_patterns = ["_build", "results/*.md"]
html_theme = "furo"
default_role = "py:obj"
myst_heading_anchors = 3
autodoc_default_options = {
    "members": True,
    # scikit-learn generates these, with links into its own manual.
    "exclude-members": "set_fit_request, set_partial_fit_request, set_score_request",
}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False


def append_results(app, page, source):
    """End the benchmark page with each suite's results, in the order it names them."""
    if page == "benchmarks":
        results = Path(app.srcdir, "results").glob("*.md")
        for path in sorted(results, key=lambda p: source[0].find(f"| `{p.stem}` |")):
            source[0] += (
                f"\n```{{include}} results/{path.name}\n:relative-images:\n```\n"
            )


def escape_fitted_names(app, kind, name, documented, options, lines):
    """Keep a shape such as (n_features_in_,) from being read as a link."""
    for i, line in enumerate(lines):
        if line.startswith(":vartype"):
            lines[i] = line.replace("_,", r"\_,")


def setup(app):
    app.connect("autodoc-process-docstring", escape_fitted_names, priority=600)
    app.connect("source-read", append_results)
