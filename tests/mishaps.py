"""Mistakes that physicists make in a table, which is a dict of arrays here."""

import numpy as np
from hypothesis import strategies as st


def part(table, rows):
    return {name: values[rows] for name, values in table.items()}


def scaled(table, names, factor):
    return table | {name: table[name] * factor for name in names}


def spiked(table, name, value, step=100):
    return table | {name: np.where(np.arange(len(table[name])) % step == 3, value, table[name])}


def heavy(table, weight):
    """The least anomalous background row weighs this much."""
    row = np.where(table["label"] == 0, table.get("score", 0), 1).argmin()
    return table | {"w": np.where(np.arange(len(table["label"])) == row, weight, 1.0)}


def retyped(table, dtype):
    whole = {"label": table["label"].astype(dtype), "selected": np.ones(len(table["label"]), dtype)}
    return {name: values.astype(np.float64) for name, values in table.items()} | whole


def mishaps(columns):
    """Each changes a table as a user might by mistake. The last kind changes no value, and so may change no result."""
    names = st.sampled_from(columns)
    return st.one_of(
        st.builds(lambda name, factor: lambda t: scaled(t, [name], factor), names, st.sampled_from([1e3, 1e-3, 1e6])),
        st.builds(lambda factor: lambda t: scaled(t, ["mjj", *columns], factor), st.sampled_from([1e3, 1e-3])),
        st.builds(
            lambda name, value, step: lambda t: spiked(t, name, value, step),
            names,
            st.sampled_from([-999, -99, 9999, -99968]),
            st.integers(5, 200),
        ),
        st.builds(
            lambda value: lambda t: spiked(t | {"selected": 1 + 0 * t["mjj"]}, "selected", value), st.integers(2, 9)
        ),
        st.builds(
            lambda extra: lambda t: part(t, np.arange(len(t["mjj"]) + extra) % len(t["mjj"])), st.integers(300, 5000)
        ),
        st.builds(lambda exponent: lambda t: heavy(t, 10.0**exponent), st.integers(3, 12)),
        st.builds(lambda dtype: lambda t: retyped(t, dtype), st.sampled_from(["?", "i1", "u8", "f4"])),
    )
