"""The templates that a search can ask for by name. Each is made from the width of a sideband."""

from collections.abc import Callable

from hepad.templates.morph import Morph
from hepad.templates.sidebands import Sidebands
from hepad.templates.template import Template

TEMPLATES: dict[str, Callable[[float], Template]] = {kind.name: kind for kind in (Morph, Sidebands)}
