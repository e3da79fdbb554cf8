"""Give each branch of a TTree a name of its own.

ROOT lets branches under different parents share a name, as the members of two objects of one class do. It even allows
two branches of one name side by side. A table needs a different name for each.
"""

from collections import Counter
from collections.abc import Container, Iterator
from itertools import count
from typing import Any, NamedTuple

_BOOKKEEPING = ("fBits", "fUniqueID")  # members of every TObject; uproot cannot read the first


class NamedBranch(NamedTuple):
    branch: Any  # uproot's
    name: str
    other_name: str | None  # by which it can be asked for too
    is_numbered: bool  # whether it, or a parent, got a number to tell it from another of its name
    counter: str | None  # a name for the branch with its lists' lengths, shared by all that have those lengths


class _Place(NamedTuple):
    branch: Any
    full_name: str
    parent_name: str | None
    is_numbered: bool


def named_branches(tree: Any) -> list[NamedBranch]:
    """Return the branches that hold data, in the tree's order.

    They keep the names that they have in ROOT if those are all different. Otherwise each goes by its full name, which
    starts with its parents', as in `muon._time`.
    """
    places = [place for place in _places(tree, []) if place.branch.name.rpartition(".")[2] not in _BOOKKEEPING]
    uses = Counter(place.branch.name for place in places)
    has_repeats = len(uses) < len(places)
    counters = _counters(places)
    named = []
    for branch, full_name, _, is_numbered in places:
        name, other_name = (full_name, branch.name) if has_repeats else (branch.name, full_name)
        usable_other = other_name if uses[branch.name] == 1 else None
        named.append(NamedBranch(branch, name, usable_other, is_numbered and has_repeats, counters.get(id(branch))))
    return named


def free_name(name: str, *taken: Container[str]) -> str:
    """Return the name, or if that is taken, the first of `name_2`, `name_3`, ... that is not."""
    candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if not any(candidate in names for names in taken))


def _places(parent: Any, ancestors: list[_Place]) -> Iterator[_Place]:
    """Yield the branches below `parent` that have none below them."""
    siblings = [(branch, _full_name(branch.name, ancestors)) for branch in parent.branches]
    all_names, seen = {name for _, name in siblings}, set[str]()
    for branch, name in siblings:
        is_repeat = name in seen
        full_name = free_name(name.rstrip("."), seen, all_names, [name.rstrip(".")]) if is_repeat else name
        seen.add(full_name)
        is_numbered = is_repeat or any(ancestor.is_numbered for ancestor in ancestors)
        place = _Place(branch, full_name, ancestors[-1].full_name if ancestors else None, is_numbered)
        yield from _places(branch, [*ancestors, place]) if branch.branches else [place]


def _full_name(name: str, ancestors: list[_Place]) -> str:
    """Put the parents' names in front. ROOT has done that already for some branches, and then it is not done twice."""
    for ancestor in reversed(ancestors):
        if name.startswith(start := ancestor.branch.name.rstrip(".") + "."):
            return f"{ancestor.full_name.rstrip('.')}.{name.removeprefix(start)}"
    return f"{ancestors[-1].full_name.rstrip('.')}.{name}" if ancestors else name


def _counters(places: list[_Place]) -> dict[int, str]:
    """Return the counter's name by the `id` of each branch of lists that has one.

    A plain array is counted by a branch of the tree, whose name is kept. The members of a split class are counted by
    their parent, and get `n<parent>` unless that name means something else in this tree.
    """
    counting_branch = {id(leaf): place.full_name for place in places for leaf in place.branch.member("fLeaves")}
    taken = {name for place in places for name in (place.full_name, place.branch.name)}
    by_leaf: dict[int, str] = {}
    counters = {}
    for branch, _, parent_name, _ in places:
        if (leaf := branch.count_leaf) is None:
            continue
        if id(leaf) not in by_leaf:
            if parent_name is None and counting_branch.get(id(leaf)) == leaf.member("fName"):
                by_leaf[id(leaf)] = leaf.member("fName")
            else:
                wanted = leaf.member("fName") if parent_name is None else f"n{parent_name}"
                by_leaf[id(leaf)] = free_name(wanted, taken)
                taken.add(by_leaf[id(leaf)])
        counters[id(branch)] = by_leaf[id(leaf)]
    return counters
