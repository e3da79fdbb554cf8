"""Sphinx's settings. The site needs no network, neither to be built nor to be read."""

import sys
import tomllib
from pathlib import Path

_DOCS = Path(__file__).parent
sys.path.insert(0, str(_DOCS / "_ext"))

project, author = "hepad", "The hepad developers"
release = tomllib.loads((_DOCS.parent / "pyproject.toml").read_text("utf-8"))["project"]["version"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton", "from_code"]
exclude_patterns = ["_build"]

myst_enable_extensions = ["deflist", "html_image"]
myst_heading_anchors = 4
smartquotes_action = "D"  # dashes only, since curly quotes in a value could not be pasted

default_role = "literal"  # docstrings mark names with single backticks
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_google_docstring = False
# In this style, names that share a description stay together.
napoleon_custom_sections = [("Attributes", "params_style"), ("Parameters", "params_style")]
napoleon_attr_annotations = False  # they would name private modules
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"hepad {release}"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["hepad.css"]
copybutton_selector = "div:not(.highlight-text) > div.highlight > pre"  # text blocks are output
copybutton_prompt_text, copybutton_prompt_is_regexp = r">>> |\.\.\. ", True
