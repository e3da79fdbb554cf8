"""The particles of stored jets, which CMS's files tie to them by two branches of indices."""

from typing import NamedTuple, Self

import awkward as ak
import numpy as np

from hepad.core.arrays import Ints
from hepad.io.particle_layouts import Collections
from hepad.io.source import Source

# The candidates' collection, the name of the index into it, and whether their momenta still need PUPPI weights.
_PFNANO, _NANOAOD_V15 = ("PFCands", "pFCandsIdx", True), ("PFCand", "pfCandIdx", False)


class Constituents(NamedTuple):
    """The `candidates`, and the branches that give the jet and the candidate of each link between the two."""

    candidates: Collections
    jet_index: str
    candidate_index: str

    @classmethod
    def of(cls, source: Source, jets: str, *, puppi: bool) -> Self | None:
        """Return the constituents of the collection `jets`, or None if the table does not tie any to it."""
        for name, index, is_unweighted in (_PFNANO, _NANOAOD_V15):
            links = source.find(f"{jets}{name}_jetIdx"), source.find(f"{jets}{name}_{index}")
            endings = {"pt": "pt", "eta": "eta", "phi": "phi", "mass": "mass"}
            endings |= {"weight": "puppiWeight"} if puppi and is_unweighted else {}
            part = {role: found for role, end in endings.items() if (found := source.find(f"{name}_{end}"))}
            if links[0] and links[1] and part.keys() >= {"pt", "eta", "phi"}:
                return cls(Collections([part]), links[0], links[1])
        return None

    def read(self, source: Source, start: int, stop: int, events: Ints, jets: Ints) -> ak.Array:
        """Return a list of particles for each of some jets, given by its event, counted from `start`, and its index."""
        candidates = self.candidates.read(source, start, stop)
        links = source.read([self.jet_index, self.candidate_index], start, stop)
        sizes, link_counts = ak.to_numpy(ak.num(candidates)), ak.to_numpy(ak.num(links[self.jet_index]))
        if not np.array_equal(link_counts, ak.to_numpy(ak.num(links[self.candidate_index]))):
            raise source.error(f"'{self.jet_index}' and '{self.candidate_index}' differ in length; make it again")
        jet, candidate = (ak.to_numpy(ak.flatten(values)).astype(np.int64) for values in links.values())
        event = np.repeat(np.arange(stop - start), link_counts)
        if (beyond := candidate >= sizes[event]).any():
            cause = f"'{self.candidate_index}' points past the candidates in event {start + event[beyond.argmax()]}"
            raise source.error(f"{cause}; a skim that drops candidates must renumber it")
        # The place among the wanted jets of each jet of each event, or -1.
        places = np.full((stop - start, jets.max(initial=0) + 1), -1)
        places[events, jets] = np.arange(len(jets))
        usable = (jet >= 0) & (jet < places.shape[1]) & (candidate >= 0)
        owner = np.where(usable, places[event, np.where(usable, jet, 0)], -1)
        order = np.argsort(owner, kind="stable")[np.count_nonzero(owner < 0) :]
        rows = ((sizes.cumsum() - sizes)[event] + candidate)[order]
        return ak.unflatten(ak.flatten(candidates)[rows], np.bincount(owner[order], minlength=len(jets)))
