"""Sphinx settings. Build the manual and the API reference with ``sphinx-build docs build/site``."""

import re

import skcourse

project = "skcourse"
release = skcourse.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
napoleon_google_docstring = False
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
autodoc_default_options = {"members": True, "inherited-members": "object, tuple, BaseException"}


def skip_what_scikit_learn_documents(app, what, name, member, skip, options):
    function = getattr(member, "fget", member)
    return skip or (getattr(function, "__module__", None) or "").startswith("sklearn")


def protect_attribute_names(app, what, name, member, options, lines):
    """In a shape such as (n_iter_,), the trailing underscore would be read as a link."""
    lines[:] = [
        re.sub(r"(?<=[( ])(n_\w+)_(?=[,)])", r"\1\\_", line) if " shape (" in line else line
        for line in lines
    ]


def setup(app):
    app.connect("autodoc-process-docstring", protect_attribute_names, priority=100)
    app.connect("autodoc-skip-member", skip_what_scikit_learn_documents)
