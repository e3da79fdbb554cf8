"""Make flags from the fields of a pydantic model."""

from argparse import ArgumentParser, BooleanOptionalAction
from typing import Any, get_args

from pydantic import BaseModel

from hepad.searches.option_types import Option, options_of, paragraphs_of
from hepad.searches.options import GROUPS


def add_model_flags(parser: ArgumentParser, model: type[BaseModel]) -> None:
    """Give the `parser` a flag for each option of the `model`. One that a user leaves out is None."""
    groups = {title: parser.add_argument_group(title) for title in GROUPS}
    for name, option in options_of(model).items():
        if option.is_python_only or option.has_entries:
            continue
        if option.group not in groups:
            groups[option.group] = parser.add_argument_group(option.group)
        flag = "--" + (option.key or name).replace("_", "-")
        text = paragraphs_of(model, name)[0].replace("%", "%%").replace("`", "")
        word_type = _word_type(model.model_fields[name].annotation)
        groups[option.group].add_argument(flag, dest=name, help=text, **_grammar(option, word_type))


def _grammar(option: Option, word_type: type) -> dict[str, Any]:
    """Return the keywords that tell argparse which words follow the flag."""
    if word_type is bool:
        return {"action": BooleanOptionalAction}
    if option.takes_list:  # as texts, since commas may stand between numbers
        return {"metavar": option.metavar, "nargs": "+", "action": "extend"}
    grammar: dict[str, Any] = {"metavar": option.metavar, "type": word_type}
    if isinstance(option.metavar, tuple):
        grammar["nargs"] = len(option.metavar)
    if option.may_repeat:
        grammar["action"] = "append"
    return grammar


def _word_type(annotation: Any) -> type:
    """Return the bool, int or float that an annotation such as `tuple[float, ...] | None` is made of, or else str."""
    if annotation in (bool, int, float):
        return annotation
    parts = get_args(annotation)
    return _word_type(parts[0]) if parts else str
