"""Sphinx settings. Build with ``python -m sphinx -W docs docs/_build``."""

import re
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


def drop_false_links(app, kind, name, documented, options, lines):
    """Unlink shapes such as (n_features_in_,), and labels of scikit-learn's manual."""
    for i, line in enumerate(lines):
        if line.startswith(":vartype"):
            line = line.replace("_,", r"\_,")
        lines[i] = re.sub(r":ref:`(.+?) <\w+>`", r"\1", line)


def setup(app):
    app.connect("autodoc-process-docstring", drop_false_links, priority=600)
    app.connect("source-read", append_results)
