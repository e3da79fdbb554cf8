"""Read whole tables into memory."""

import os
from collections.abc import Iterable, Sequence

import awkward as ak

from hepad.core.arrays import Columns
from hepad.core.errors import HepadError, warn_of
from hepad.features.cuts import passing
from hepad.features.preparation import Cuts, Definitions, Preparation
from hepad.features.settings import agreed_settings
from hepad.features.table import Table, open_table
from hepad.io.inputs import expand, several
from hepad.io.joining import joined_tables, with_rows
from hepad.io.memory import with_jet_definition
from hepad.tables.selection import EVERY_ROW, cuts_in


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Iterable[str] | None = None,
    tree: str | None = None,
    cut: Cuts = (),
    define: Definitions = (),
) -> ak.Array:
    """Read a table from ROOT, Parquet, HDF5, NumPy or CSV files as awkward records.

    A file's format is told from its content. The published LHC Olympics feature files come back under hepad's column
    names. Several files are joined in order, as the commands join them: a file without rows adds nothing, a column
    that some files lack is left out with a warning, and no value is ever rounded to fit a common type.

    Parameters
    ----------
    path
        A file, the URL of a ROOT file, or several files: a pattern such as `"skims/*.root"`, a `.txt` or `.list` file
        with one path a line, or a coffea fileset in `.json`. `"file.root:tree"` also names the tree.
    columns
        The names of the columns to read, in any letter case. They may be ones that hepad derives from others, such as
        `light_tau21_b1`. By default all stored columns are read, and a warning names any that cannot be, such as
        branches of C++ objects.
    tree
        The ROOT tree, HDF5 key or NumPy array to read, if a file holds several. `Events` and `Delphes` are found
        without it.
    cut
        An expression, such as `"abs(eta1) < 2.4 && Q1 != Q2"`, the path of a luminosity mask in `.json`, or a list of
        those. Only the rows that pass all are kept. The columns that they read need not be among `columns`.
    define
        New columns, as a dict such as `{"ratio": "pt2 / pt1"}` or as texts such as `"ratio = pt2 / pt1"`.

    Returns
    -------
    awkward.Array
        One record for each row, with a field for each column. If the files record how their features were made (the
        jets' radius, for example), the array remembers that, and so does a model that is trained on it.

    Raises
    ------
    HepadError
        If a file is missing, damaged or ambiguous, if it lacks one of `columns`, or if the files cannot be joined.

    Notes
    -----
    All commands read tables by these rules. Event ids are found under other names too, which outputs keep. They may
    follow the name of a header, as in `EventInfoAuxDyn.eventNumber`.

    - `run` may be `runNumber`, `runNum` or `run_id`.
    - `luminosityBlock` may be `lumiBlock`, `lumiSection`, `lumiSec`, `lumi`, `ls` or `subrun_id`, but only beside a run
      number.
    - `event` may be `eventNumber`, `evtNum`, `event_id` or `evt`.

    A TTree's branches keep their names if those all differ. Otherwise each goes by its full name, such as
    `entry._time`, and a short name that is unique can still be asked for. Of two branches with one full name, the
    second gets `_2`. Simulated NanoAOD with a tree `Runs` but no `Events` is a table without rows. The columns of a
    bare matrix are `0`, `1` and so on, and those of the LHCO's feature files, such as `pxj1` and `tau1j1_5`, get
    hepad's names. Paths in a list of files are relative to it or to the working folder.

    A text table must be UTF-8. Its layout is found from its first 200 rows, and a row that does not fit is refused with
    its line number.

    - Cells are parted by commas, semicolons, tabs, bars or blanks.
    - A title and `#` comments may stand above the header, which may itself be a comment, as `numpy.savetxt` writes it.
      Without a header the columns are numbered. A column without a name, such as a saved index, is left out.
    - Numbers may be `1234.5`, `1234,5`, `1,234.5`, `1.234,5`, `1 234,5` or `1'234.5`, with one decimal mark throughout,
      or `true` and `false`. If nothing tells what `1,234` means, or `1.234` beside semicolons, the file is refused.
      Thousands separators are slow to read.
    - Whole numbers stay exact up to 64 bits. A column in which a gap or a fraction would round one is refused.
    - An empty cell, `n/a`, `NA`, `null` and `none` are NaN. Comments and empty rows are dropped. A row of bare
      separators gets a warning, since pandas writes a row of NaN that way.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import hepad
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "a.csv").write_text("event,light_mass,heavy_mass\\n1,80.5,500\\n")
    ...     _ = pathlib.Path(folder, "b.csv").write_text("event,light_mass,heavy_mass\\n2,91.0,173\\n")
    ...     table = hepad.read_table(f"{folder}/*.csv", columns=["event", "delta_mass"])
    >>> table.tolist()
    [{'event': 1, 'delta_mass': 419.5}, {'event': 2, 'delta_mass': 82.0}]
    """
    wanted = None if columns is None else several(columns)
    preparation = Preparation.of(cut, define)
    parts = []
    settings = []
    notes = []
    for file in with_rows(expand(path, tree)):
        with open_table(file) as stored:
            table = preparation.table(stored.source)
            names = table.readable_names() if wanted is None else wanted
            rows = _passing_rows(table, names) if preparation.cuts else table.read(names)
            parts.append((table.name, rows))
            settings.append((table.name, table.settings))
            notes += table.source.notes
    warn_of(notes)

    joined = joined_tables(parts)
    if not joined:
        raise HepadError(f"{path}: there is no column to read; check that this is the right file")
    made_with = agreed_settings(settings, joined=True)
    return with_jet_definition(ak.zip(joined, depth_limit=1), made_with.to_json())


def _passing_rows(table: Table, names: Sequence[str]) -> Columns:
    """Return the rows that pass the table's cuts. It is read by chunks, so the others are never all in memory."""
    chunks = []
    for start, stop in table.chunks() or [(0, 0)]:
        kept = passing(cuts_in(table, EVERY_ROW, start, stop), stop - start)
        columns = table.read(names, start, stop)
        chunks.append((table.name, {name: values[kept] for name, values in columns.items()}))
    return joined_tables(chunks)
