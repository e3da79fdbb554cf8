"""A channel holds the events of one era in one category. Each channel has a background of its own."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hepad.core.arrays import Mask
from hepad.core.errors import HepadError
from hepad.core.events import Events
from hepad.searches.entries import MAX_CATEGORIES, check_names_differ, checked_name

_NAME_AND_EXPRESSION = re.compile(r"([^=<>!]+)=(?!=)(.*)", re.DOTALL)


class Channel(NamedTuple):
    """An era and a category. None stands for all of them."""

    era: str | None = None
    category: str | None = None

    def __str__(self) -> str:
        return ", ".join(filter(None, self)) or "all events"

    def includes(self, other: "Channel") -> bool:
        """Tell whether all events of another channel are in this one."""
        return self.era in (None, other.era) and self.category in (None, other.category)

    def said_of(self, text: str) -> str:
        """Return a flag's text or a note, with the name of the channel that it is about."""
        return text if self == ALL_EVENTS else f"In {self}: {text[0].lower()}{text[1:]}"


ALL_EVENTS = Channel()


@dataclass(frozen=True, eq=False)
class Membership:
    """Which of a table's input `rows` are in each era and in each category. A table without eras serves for each."""

    rows: int
    eras: Mapping[str, Mask] = field(default_factory=dict)
    categories: Mapping[str, Mask] = field(default_factory=dict)

    def contains(self, channel: Channel, events: Events) -> Mask:
        """Mark those of the table's events that are in a channel."""
        is_inside = np.ones(len(events), bool)
        if channel.era is not None and self.eras:
            is_inside &= self.eras[channel.era][events.rows] if channel.era in self.eras else False
        if channel.category is not None:
            is_inside &= self.categories[channel.category][events.rows]
        return is_inside

    def events_in(self, channel: Channel, events: Events) -> Events:
        """Return those of the table's events that are in a channel."""
        return events if channel == ALL_EVENTS else events[self.contains(channel, events)]


def joined_memberships(parts: Sequence[Membership]) -> Membership:
    """Return the membership of several tables' rows, one table after another."""

    def joined(masks: Sequence[Mapping[str, Mask]]) -> dict[str, Mask]:
        found = {}
        for name in dict.fromkeys(name for own in masks for name in own):
            pieces = [own.get(name, np.zeros(part.rows, bool)) for own, part in zip(masks, parts, strict=True)]
            found[name] = np.concatenate(pieces)
        return found

    rows = sum(part.rows for part in parts)
    return Membership(rows, joined([part.eras for part in parts]), joined([part.categories for part in parts]))


def with_flags(flags: Mapping[str, str], more: Mapping[str, str], channel: Channel) -> dict[str, str]:
    """Return the flags with a channel's own. A flag that several channels raise has the texts of all."""
    joined = dict(flags)
    for name, text in more.items():
        joined[name] = ". ".join(filter(None, [joined.get(name), channel.said_of(text)]))
    return joined


def joined_notes(notes: Mapping[Channel, Sequence[str]]) -> list[str]:
    """Return the notes of all channels. One that every channel has stands once."""
    said = []
    for channel, own in notes.items():
        said += [note if all(note in other for other in notes.values()) else channel.said_of(note) for note in own]
    return list(dict.fromkeys(said))


def category_texts(given: Any) -> dict[str, str]:
    """Return a user's `category=` as the expression of each name.

    >>> category_texts(["tagged = nb >= 1", "untagged=nb == 0"])
    {'tagged': 'nb >= 1', 'untagged': 'nb == 0'}
    """
    items = () if given is None else given if isinstance(given, list | tuple) else [given]
    pairs = list(given.items()) if isinstance(given, Mapping) else [_name_and_expression(item) for item in items]
    if len(pairs) > MAX_CATEGORIES:
        raise HepadError(f"{len(pairs)} categories are given; the limit is {MAX_CATEGORIES}")
    check_names_differ([checked_name(name) for name, _ in pairs], "categories")
    for name, text in pairs:
        if not (isinstance(text, str) and text.strip()):
            raise HepadError(f"the category '{name}' needs an expression as text, such as \"nb >= 1\"")
    return {checked_name(name): text.strip() for name, text in pairs}


def _name_and_expression(item: Any) -> tuple[str, str]:
    if not (isinstance(item, str) and (match := _NAME_AND_EXPRESSION.fullmatch(item))):
        raise HepadError(f'{item!r:.60} is no category; write NAME=EXPRESSION, such as "tagged=nb >= 1"')
    return match[1], match[2]
