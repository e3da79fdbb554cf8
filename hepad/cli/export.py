"""The command `hepad export`."""

from argparse import Namespace
from pathlib import Path

from hepad.cli.report import Report
from hepad.core.errors import HepadError, listing
from hepad.io.outputs import atomic, check_free
from hepad.models.exports import cpp, tmva
from hepad.models.model import load_model


def run(options: Namespace) -> Report:
    model, stem = load_model(options.model), options.model.stem
    if options.to == "cpp":
        namespace, inputs = cpp.namespace_for(stem), cpp.input_columns(model)
        outputs, contents = [options.output / f"{stem}.h"], iter([cpp.header(model, namespace).encode()])
        result = {"function": f"{namespace}::score", "inputs": inputs}
        usage = f'In RDataFrame: Define("score", "{namespace}::score({", ".join(inputs)})")'
    else:
        contents = tmva.weight_files(model)
        outputs = [options.output / f"{stem}.{member:03}.weights.xml" for member in range(tmva.file_count(model))]
        if stale := sorted(path for path in options.output.glob("*.weights.xml") if _is_stale(path, stem, outputs)):
            raise HepadError(
                f"{stale[0]}: it would pass for a member of this model; remove it, or choose another --output"
            )
        result = {"inputs": list(model.features)}
        usage = (
            f"Add the variables {', '.join(model.features)}. The score is the mean of (output + 1)/2 over the files."
        )
    check_free(outputs, [options.model], force=options.force)
    with atomic(outputs, force=options.force) as drafts:
        for draft, content in zip(drafts, contents, strict=True):
            draft.write_bytes(content)
    return Report.of(result | {"outputs": outputs}, f"Wrote {listing(outputs, most=2)}", usage)


def _is_stale(path: Path, stem: str, outputs: list[Path]) -> bool:
    """Return whether a file is named like a member of this model, but is not one that will be written now."""
    return path.name.removeprefix(f"{stem}.").removesuffix(".weights.xml").isdecimal() and path not in outputs
