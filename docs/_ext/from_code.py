"""Sphinx directives that write the reference from hepad's code, so that the two cannot disagree.

A command, a config key or a public name that the pages leave out gives a warning, which fails the build.
"""

import argparse
import dataclasses
import inspect
import json
import re
import textwrap
from functools import cache
from importlib import import_module

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

import hepad
from hepad.cli.parser import parser
from hepad.searches.option_types import options_of, paragraphs_of
from hepad.searches.options import GROUPS

_log = logging.getLogger(__name__)
# Files outside docs/ that pages link to, and the pages that include them.
_INCLUDED = {"data/README.md": "/reference/samples.md", "CHANGELOG.md": "/changelog.md"}


@cache
def commands() -> dict[str, argparse.ArgumentParser]:
    """Return each command's parser, by name."""
    return next(action.choices for action in parser()._actions if isinstance(action, argparse._SubParsersAction))


@cache
def public() -> dict[str, object]:
    """Return each public function and class, by its name below `hepad`."""
    plots = {f"plot.{name}": getattr(hepad.plot, name) for name in hepad.plot.__all__}
    return {name: getattr(hepad, name) for name in hepad.__all__ if name != "plot"} | plots


def described(thing: object, title: str) -> dict[str, str]:
    """Return the text under each name in a numpydoc section of a docstring."""
    section = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", inspect.getdoc(thing), re.M | re.S)[1]
    entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", section, re.M)
    return {name: " ".join(text.split()) for names, text in entries for name in names.split(", ")}


def definitions(entries: list[tuple[str, str]]) -> str:
    """Return pairs of a term and its meaning as a definition list in Markdown."""
    return "".join(f"{term}\n: {meaning}\n\n" for term, meaning in entries)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def escaped(text: str) -> str:
    """Return plain text as Markdown."""
    return re.sub(r"([\\*_<>\[\]|])", r"\\\1", text)


class Command(SphinxDirective):
    """The options of one command, as its --help gives them."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        command, text = commands()[self.arguments[0]], ""
        formatter = argparse.HelpFormatter(command.prog)
        for group in command._action_groups:
            shown = [one for one in group._group_actions if one.help != argparse.SUPPRESS and one.dest != "help"]
            entries = [(f"`{_usage(formatter, one)}`", escaped((one.help or "").replace("%%", "%"))) for one in shown]
            if entries:
                title = "arguments" if group.title == "positional arguments" else group.title
                text += f"```{{rubric}} {capital(title)}\n```\n\n{definitions(entries)}"
        return [nodes.container("", *self.parse_text_to_nodes(text), classes=["options"], support_smartquotes=False)]


class SearchKeys(SphinxDirective):
    """The keys of a search's TOML file, as the fields of `SearchConfig` describe them."""

    def run(self) -> list[nodes.Node]:
        groups: dict[str, list[tuple[str, str]]] = {title: [] for title in GROUPS}
        for name, option in options_of(hepad.SearchConfig).items():
            if not option.is_python_only:
                meaning = " ".join(paragraphs_of(hepad.SearchConfig, name))
                groups.setdefault(option.group, []).append((f"`{option.key or name}`", meaning))
        texts = [f"```{{rubric}} {capital(title)}\n```\n\n{definitions(entries)}" for title, entries in groups.items()]
        return self.parse_text_to_nodes("".join(texts))


class Keys(SphinxDirective):
    """The keys of a pydantic model, with its defaults.

    Their meanings are the body's lines "key: meaning", or else the parameters of the public function `:docstring:`.
    Without a body, they are the attributes in the model's own docstring.
    """

    required_arguments = 1
    has_content = True
    option_spec = {"docstring": directives.unchanged_required}  # noqa: RUF012

    def run(self) -> list[nodes.Node]:
        module, _, name = self.arguments[0].rpartition(".")
        model = getattr(import_module(module), name)
        fields, meanings = model.model_fields, _body(self) or described(model, "Attributes")
        if function := self.options.get("docstring"):
            meanings = {k: v for k, v in described(public()[function], "Parameters").items() if k in fields} | meanings
        _compare(self, fields, meanings)
        entries = [(f"`{key}`{_default(field)}", meanings.get(key, "")) for key, field in fields.items()]
        return self.parse_text_to_nodes(definitions(entries))


class Api(SphinxDirective):
    """The public names that are given, or that the given packages define: first the functions, then the classes."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        packages, text = self.arguments[0].split(), ""
        chosen = {
            name: thing for name, thing in public().items() if {name, thing.__module__.split(".")[1]} & {*packages}
        }
        for name, thing in sorted(chosen.items(), key=lambda item: (inspect.isclass(item[1]), item[0])):
            if inspect.isclass(thing):
                text += f".. autoclass:: hepad.{name}\n   :members:\n   :inherited-members:\n\n"
            else:
                text += f".. autofunction:: hepad.{name}\n\n"
        return self.parse_text_to_nodes(f"```{{eval-rst}}\n{text}```")


def _usage(formatter: argparse.HelpFormatter, option: argparse.Action) -> str:
    return re.sub(r" \[\S+ \.\.\.\]", " ...", formatter._format_action_invocation(option))


def _body(directive: SphinxDirective) -> dict[str, str]:
    entries = re.findall(r"^(\w+): (.*(?:\n +.*)*)", textwrap.dedent("\n".join(directive.content)), re.M)
    return {key: " ".join(text.split()) for key, text in entries}


def _compare(directive: SphinxDirective, keys, described_keys) -> None:
    for key in sorted(set(keys) ^ set(described_keys)):
        fault = "is not described" if key in keys else "does not exist"
        _log.warning("the key '%s' %s", key, fault, location=directive.get_location())


def _default(field) -> str:
    if field.is_required():
        return " (required)"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, bool | int | float) or (value and isinstance(value, str | list) and value != [{}]):
        return f" (default `{json.dumps(value)}`)"
    return ""


def _skip_member(app, what, name, thing, skip, options) -> bool | None:
    """Leave out what scikit-learn and pydantic add to a class, and the attributes that its docstring lists."""
    function = getattr(thing, "fget", None) or getattr(thing, "func", thing)
    is_ours = inspect.isroutine(function) and (getattr(function, "__module__", "") or "").startswith("hepad")
    return None if is_ours and not re.fullmatch(r"set_\w+_request", name) else True


def _plain_signature(app, what, name, thing, options, signature, returns):
    """Give no signature for records, whose attributes follow in a list."""
    is_record = what == "class" and (dataclasses.is_dataclass(thing) or hasattr(thing, "model_fields"))
    return ("", None) if is_record else None


def _plain_docstring(app, what, name, thing, options, lines) -> None:
    """Make a docstring that is plain text safe as reStructuredText.

    The bars of |x| would name a substitution, and napoleon would take a sentence under Returns for a type.
    """
    text = re.sub(r"(?m)^(?! *(?:>>>|\.\.\.)).*", lambda line: _escape_bars(line[0]), "\n".join([*lines, ""]))
    result = r"(?m)^((?:Returns|Yields)\n-+\n)((?:\S.*\n)++)(?! )"
    lines[:] = re.sub(result, lambda found: f"{found[1]}:\n    {' '.join(found[2].split())}\n", text).split("\n")


def _escape_bars(line: str) -> str:
    return re.sub(r"(`[^`]*`)|\|", lambda found: found[1] or r"\|", line)


def _link_to_included(app, page, source) -> None:
    for path, target in _INCLUDED.items():
        source[0] = re.sub(rf"\]\((?:\.\./)+{re.escape(path)}", f"]({target}", source[0])


def _check_nothing_is_left_out(app, env) -> None:
    for name in sorted({f"hepad.{name}" for name in public()} - env.domains["py"].objects.keys()):
        _log.warning("%s is on no page; add its package to a hepad-api directive", name)
    page = (app.srcdir / "reference" / "commands.md").read_text("utf-8")
    for name in sorted(commands().keys() - set(re.findall(r"\{hepad-command\} (\w+)", page))):
        _log.warning("the command %s is not in reference/commands.md", name)


def setup(app):
    app.add_directive("hepad-command", Command)
    app.add_directive("hepad-search-keys", SearchKeys)
    app.add_directive("hepad-keys", Keys)
    app.add_directive("hepad-api", Api)
    app.connect("autodoc-skip-member", _skip_member)
    app.connect("autodoc-process-signature", _plain_signature)
    app.connect("autodoc-process-docstring", _plain_docstring, priority=400)
    app.connect("source-read", _link_to_included)
    app.connect("env-check-consistency", _check_nothing_is_left_out)
    return {"parallel_read_safe": True}
