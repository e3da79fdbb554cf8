"""Read and write config files, and check their values against a schema."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args

import tomli_w
from pydantic import BaseModel, ValidationError

from hepad.core.errors import HepadError, suggestion

_MAX_BYTES = 1 << 20
Schema = TypeVar("Schema", bound=BaseModel)


def read_toml(path: Path, newest_format: int) -> dict[str, Any]:
    """Return the content of a config file, whose key `format` may be at most `newest_format`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_BYTES + 1)
        if len(text) > _MAX_BYTES:
            raise HepadError("it is over the limit of 1 MiB for a config; check that it is one")
        content = tomllib.loads(text)
    except OSError as error:
        raise HepadError(f"it cannot be read ({error.strerror}); check the path") from None
    except UnicodeDecodeError:
        raise HepadError("it is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HepadError(f"it is not valid TOML ({error}); mend that line") from None
    if not content:
        raise HepadError("it holds no settings; start from a config in analysis/")
    if isinstance(version := content.get("format"), int) and version > newest_format:
        raise HepadError(f"it is in format {version}, of a newer hepad; upgrade hepad")
    return content


def toml_text(values: Mapping[str, Any]) -> str:
    """Return the text of a config file. TOML has no None, so keys with that value are left out."""
    return tomli_w.dumps({key: value for key, value in values.items() if value is not None})


def beside(config: Path, path: str) -> str:
    """Return a path that a config file names, which is relative to that file unless it is a URL or starts with ~."""
    return path if "://" in path or path.startswith("~") else os.fspath(config.parent / path)


def validated(schema: type[Schema], values: Mapping[str, Any]) -> Schema:
    """Return the values as an instance of the pydantic `schema`, or refuse the first wrong one in one line."""
    with one_line_errors(schema):
        return schema.model_validate(values)


@contextmanager
def one_line_errors(schema: type[BaseModel]) -> Iterator[None]:
    """Turn pydantic's list of what is wrong with the values for a `schema` into a refusal of the first."""
    try:
        yield
    except ValidationError as errors:
        raise _refusal(schema, errors.errors()[0]) from None


def _refusal(schema: type[BaseModel], error: Mapping[str, Any]) -> HepadError:
    if isinstance(cause := error.get("ctx", {}).get("error"), HepadError):
        return cause
    owner, key = _owner_and_key(schema, error["loc"])
    if error["type"] == "extra_forbidden":
        return HepadError(f"the key '{key}' is unknown; {suggestion(key, owner.model_fields)}")
    if error["type"] == "missing" and key == error["loc"][-1]:
        return HepadError(f"the key '{key}' is missing; add it")
    return HepadError(f"{key} = {error['input']!r:.60} is not valid: {error['msg'].lower()}")


def _owner_and_key(schema: type[BaseModel], location: tuple[int | str, ...]) -> tuple[type[BaseModel], str]:
    """Follow the place of an error down through nested tables, to the innermost schema and its key."""
    key, *rest = (part for part in location if isinstance(part, str))
    annotation = schema.model_fields[key].annotation if key in schema.model_fields else None
    for kind in (annotation, *get_args(annotation)):
        if rest and isinstance(kind, type) and issubclass(kind, BaseModel):
            return _owner_and_key(kind, tuple(rest))
    return schema, key
