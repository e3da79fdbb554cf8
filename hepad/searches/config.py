"""Everything that defines a search, checked before any data are read."""

import inspect
import os
from pathlib import Path
from typing import Any, Self

from hepad.core.errors import HepadError, naming
from hepad.searches.config_file import Unwritten, keywords_in, signal_files_in
from hepad.searches.eras import check_not_data
from hepad.searches.option_types import numpydoc_of
from hepad.searches.options import SearchOptions, given_keywords
from hepad.searches.settings import Settings


class SearchConfig(SearchOptions):
    """The settings of a search. Flags, a TOML file and the keywords of `search` all build one of these.

    A table is a path, a glob, a list of those, awkward records, a dict of arrays or a DataFrame. Each setting is an
    attribute too.

    Parameters
    ----------
    {options}
    """

    def __init__(self, /, **keywords: Any) -> None:
        super().__init__(**keywords)
        Settings(self)  # refuses options that do not fit together

    @classmethod
    def read(cls, path: str | os.PathLike[str], **changes: Any) -> Self:
        """Read a search's TOML file, whose keys are the names of the command's flags.

        Parameters
        ----------
        path
            The file. Paths in it are relative to its folder.
        **changes
            Settings that replace the file's, under the names of this class's attributes.

        Returns
        -------
        The checked config, for `search`.
        """
        with naming(Path(path)):
            keywords = keywords_in(Path(path), cls) | given_keywords(changes)
            for value in keywords.values():
                if isinstance(value, Unwritten):
                    raise HepadError(f"its {value} was a Python object, which no file can hold; give that again")
            config = cls(**keywords)
        check_not_data(config, signal_files_in(Path(path)), "signal")
        return config


SearchConfig.__doc__ = inspect.cleandoc(SearchConfig.__doc__ or "").replace("{options}", numpydoc_of(SearchConfig))
