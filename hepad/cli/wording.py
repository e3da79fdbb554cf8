"""Turn the keywords that a message names into the flags that a user of the command line types."""

import re

_KEYWORD = re.compile(r"`([a-z][a-z_]*)=([^`]*)`")


def with_flags(message: str) -> str:
    """Return the message with each `keyword=value` in backticks written as a flag.

    >>> with_flags('give `toys=100`, `unit="MeV"`, `skip_bad=True`, `window=None` or another `output=`')
    'give --toys 100, --unit MeV, --skip-bad, --no-window or another --output'
    """
    return _KEYWORD.sub(_flag, message)


def _flag(keyword: re.Match[str]) -> str:
    name, value = keyword[1].replace("_", "-"), keyword[2]
    if value in ("False", "None"):
        return f"--no-{name}"
    if value in ("True", ""):
        return f"--{name}"
    is_pair = value.startswith("(")  # such as range=(2, 110), which is two words on the command line
    return f"--{name} " + (value.strip("()").replace(",", "") if is_pair else value.strip('"'))
