"""Every public name documents its arguments, its attributes and its result, and the main ones have an example."""

import dataclasses
import doctest
import inspect
import re
from functools import cached_property

import pandas as pd
import pytest
from support import two_classes

import hepad

CLASSIFIERS = ["HGBDT", "AnomalyBDT", "Ensemble", "TMVABDT", "TMVABDTG", "SVMHint"]
WITH_EXAMPLES = [
    *CLASSIFIERS,
    *("dijet_features", "nsubjettiness", "Observable", "write_features", "read_table"),
    *("train", "Model", "load_model", "write_scores", "sic_curve", "plot.sic"),
    *("study", "search", "asimov_significance"),
]

PUBLIC = {name: getattr(hepad, name) for name in hepad.__all__ if name != "plot"}
PUBLIC |= {f"plot.{name}": getattr(hepad.plot, name) for name in hepad.plot.__all__}


def section(thing, title):
    """The text of a numpydoc section, or None."""
    found = re.search(
        rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", inspect.getdoc(thing) or "", re.MULTILINE | re.DOTALL
    )
    return found and found[1].strip()


def described(thing, title):
    """The names in a section that have a description below them."""
    entries = re.findall(r"^([*\w]+(?:, [*\w]+)*)(?: : .*)?\n +\S", section(thing, title) or "", re.MULTILINE)
    return {name.lstrip("*") for names in entries for name in names.split(", ")}


def differences(what, actual, documented, optional=()):
    yield from (f"the {what} '{name}' is not described" for name in sorted(set(actual) - documented))
    yield from (f"the {what} '{name}' does not exist" for name in sorted(documented - {*actual, *optional}))


def function_faults(function):
    if not (text := inspect.getdoc(function)):
        yield "it has no docstring"
        return
    signature = inspect.signature(function)
    parameters = [name for name in signature.parameters if name not in ("self", "cls")]
    yield from differences("parameter", parameters, described(function, "Parameters"))
    is_one_sentence_enough = not parameters and re.match(r"(Return|Yield)\b", text)
    has_section = section(function, "Returns") or section(function, "Yields")
    if signature.return_annotation not in (None, "None") and not (has_section or is_one_sentence_enough):
        yield "its result is not described"


def own_members(cls):
    """The public members that hepad defines, in this class or in its bases."""
    bases = [base for base in reversed(cls.__mro__) if base.__module__ == cls.__module__ or "hepad" in base.__module__]
    members = {name: member for base in bases for name, member in vars(base).items() if not name.startswith("_")}
    return {name: member for name, member in members.items() if not re.fullmatch(r"set_\w+_request", name)}


def class_faults(cls):
    if not cls.__doc__ or cls.__doc__.startswith(f"{cls.__name__}("):  # a dataclass without one gets its signature
        yield "it has no docstring"
    members, attributes = own_members(cls), described(cls, "Attributes")
    if hasattr(cls, "get_params"):
        yield from differences("parameter", inspect.signature(cls).parameters, described(cls, "Parameters"))
    else:
        fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
        fields += [*getattr(cls, "_fields", ()), *inspect.get_annotations(cls)]
        if not fields and inspect.isfunction(vars(cls).get("__init__")) and not getattr(cls, "_is_protocol", False):
            yield from differences("parameter", inspect.signature(cls).parameters, described(cls, "Parameters"))
        else:
            public = [name for name in fields if not name.startswith("_")]
            yield from differences("attribute", public, attributes | described(cls, "Parameters"), optional=members)
    for name, member in members.items():
        if isinstance(member, property | cached_property):
            if not (member.__doc__ or name in attributes):
                yield f"the property '{name}' is not described"
        elif inspect.isfunction(function := getattr(member, "__func__", member)):
            yield from (f"{name}: {fault}" for fault in function_faults(function))


def faults(thing):
    return list(class_faults(thing) if inspect.isclass(thing) else function_faults(thing))


@pytest.mark.parametrize("name", sorted(PUBLIC))
def test_arguments_attributes_and_results_are_described(name):
    assert faults(PUBLIC[name]) == []


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_main_names_have_an_example_with_a_result(name):
    examples = doctest.DocTestParser().get_examples(section(PUBLIC[name], "Examples") or "")
    assert any(example.want for example in examples)
    assert not any(example.options.get(doctest.SKIP) for example in examples)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_what_a_classifier_learns_is_described(name):
    few = {"Ensemble": {"estimator": "forest", "members": 1}, "SVMHint": {"C": 1, "gamma": 1}}
    few |= {"TMVABDT": {"n_trees": 2}, "TMVABDTG": {"n_trees": 2}}
    X, y = two_classes(rows=200)
    fitted = PUBLIC[name](**few.get(name, {"members": 2}), random_state=0).fit(pd.DataFrame(X, columns=[*"abc"]), y)
    learnt = {key for key in vars(fitted) if key.endswith("_") and not key.startswith("_")}
    assert learnt == described(PUBLIC[name], "Attributes")


def test_the_check_finds_each_kind_of_fault():
    def function(a, b, *, c) -> int:
        """Add.

        Parameters
        ----------
        a, gone : int
            Described.
        b : int
        """

    @dataclasses.dataclass
    class Result:
        """A result."""

        value: int
        half = property(lambda self: self.value / 2)

        def method(self): ...

    assert faults(function) == [
        "the parameter 'b' is not described",
        "the parameter 'c' is not described",
        "the parameter 'gone' does not exist",
        "its result is not described",
    ]
    assert faults(Result) == [
        "the attribute 'value' is not described",
        "the property 'half' is not described",
        "method: it has no docstring",
    ]
