"""A coffea processor that histograms a hepad model's score against the dijet mass, for CMS PFNano.

python analysis/coffea_processor.py model.hepad fileset.json scores.root
"""

import argparse
import json
from pathlib import Path

import awkward as ak
import hist
import uproot
from coffea.nanoevents import PFNanoAODSchema
from coffea.processor import FuturesExecutor, ProcessorABC, Runner

import hepad


class AnomalyScores(ProcessorABC):
    def __init__(self, model: hepad.Model, trigger: float = 1200.0) -> None:
        self.model, self.trigger = model, trigger

    def process(self, events: ak.Array) -> dict:
        candidates, puppi = events.PFCands, events.PFCands.puppiWeight
        if self.model.provenance.get("feature_settings", {}).get("puppi") is False:  # trained without these weights
            puppi = 1
        particles = ak.zip(
            {"pt": candidates.pt * puppi, "eta": candidates.eta, "phi": candidates.phi, "mass": candidates.mass * puppi}
        )
        table = hepad.dijet_features(particles, trigger=self.trigger, **(self.model.provenance["jets"] or {}))
        weight = events.genWeight if "genWeight" in events.fields else ak.ones_like(table.mjj)
        selected = table[table.selected]
        histogram = hist.Hist.new.Reg(50, 0, 1, name="score").Reg(60, 1000, 7000, name="mjj").Weight()
        # The executor already uses every core.
        histogram.fill(score=self.model.score(selected, jobs=1), mjj=selected.mjj, weight=weight[table.selected])
        return {events.metadata["dataset"]: {"scores": histogram, "sum_weights": float(ak.sum(weight))}}

    def postprocess(self, accumulator: dict) -> dict:
        return accumulator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "fileset", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    runner = Runner(FuturesExecutor(workers=options.workers), schema=PFNanoAODSchema, chunksize=5000)
    fileset = json.loads(options.fileset.read_text(encoding="utf-8"))
    results = runner(fileset, AnomalyScores(hepad.load_model(options.model)), treename="Events")
    with uproot.create(options.output) as file:
        for dataset, result in results.items():
            file[dataset] = result["scores"]
            print(f"{dataset}: sum of weights {result['sum_weights']:g}")


if __name__ == "__main__":
    main()
