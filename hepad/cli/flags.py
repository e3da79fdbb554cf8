"""The flags of each command. A function's name is the command's, and its docstring stands in the help."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path

from hepad.cli.model_flags import add_model_flags
from hepad.cli.options import (
    FILES,
    add_expressions,
    add_jobs,
    add_particles,
    add_scheduler,
    add_seed,
    add_streaming,
    add_tree,
    add_window,
    at_least,
    name_and_value,
    not_negative,
)
from hepad.io import download as public
from hepad.searches.options import SearchOptions


def demo(parser: ArgumentParser) -> None:
    """Run the whole chain on a small bundled simulation, offline, and find the particle that is hidden in it."""
    parser.add_argument("--output", type=Path, default=Path("hepad-demo"), metavar="DIR", help="(default: hepad-demo)")
    add_seed(parser)
    add_jobs(parser)


def download(parser: ArgumentParser) -> None:
    """Fetch the public LHC Olympics files, check them, and print their paths."""
    parser.add_argument("names", nargs="+", metavar="NAME", help=", ".join(public.FILES))
    parser.add_argument("--output", type=Path, metavar="DIR", help="(default: $HEPAD_CACHE, or your cache folder)")
    parser.add_argument("--host", default=public.HOST, metavar="URL", help=f"a mirror of {public.HOST}")


def inspect(parser: ArgumentParser) -> None:
    """Tell what a file or a model is, and which command takes it."""
    parser.add_argument("file", metavar="FILE", help="particles, jets, a table, a model, or a list or fileset of them")
    add_tree(parser)
    parser.add_argument("--jets", metavar="NAME", help="the collection of jets to describe (default: the likeliest)")
    add_particles(parser)
    add_expressions(parser)


def features(parser: ArgumentParser) -> None:
    """Write one row of dijet features an event, from particles or from an experiment's own jets."""
    parser.add_argument(
        "--input", **FILES, required=True, metavar="EVENTS", help="files, globs, lists, filesets or URLs"
    )
    parser.add_argument("--output", metavar="TABLE", help=".root, .parquet or .h5 (default: <input>.features.root)")
    parser.add_argument(
        "--select", choices=["all", "trigger", "sr"], default="all", help="events to write (default: all)"
    )
    parser.add_argument("--axes", choices=["one-pass", "kt"], default="one-pass", help="of tau_N (default: one-pass)")
    parser.add_argument("--radius", type=float, default=1.0, metavar="R", help="of anti-kT (default: 1)")
    parser.add_argument("--n", nargs="+", default=["1-9"], help="values or ranges of N in tau_N (default: 1-9)")
    parser.add_argument("--beta", nargs="+", default=["0.5,1,2"], help="angular exponents (default: 0.5,1,2)")
    parser.add_argument(
        "--observables",
        **FILES,
        metavar="NAME",
        help="besides tau: softdrop, ecf, efp; settings follow colons, as in softdrop:z_cut=0.2 or efp:degree=4",
    )
    parser.add_argument("--n-jets", type=int, default=2, metavar="N", help="jets to describe, 2 to 9 (default: 2)")
    group = parser.add_argument_group("the experiment's own jets, in place of clustered particles")
    group.add_argument("--jets", metavar="NAME", help="their collection, such as FatJet for FatJet_pt, ...")
    group.add_argument("--jet-mass", metavar="BRANCH", help="orders the two, such as msoftdrop (default: their mass)")
    group.add_argument(
        "--jet-cut", action="append", metavar="EXPR", help='before the hardest are taken, as in "pt>300 && jetId>=2"'
    )
    group.add_argument(
        "--jet-columns",
        **FILES,
        metavar="BRANCH",
        help="to write for each; wildcards work (default: tau1-4, n2b1, ...)",
    )
    add_streaming(parser)


def split(parser: ArgumentParser) -> None:
    """Deal labelled simulation into the paper's disjoint data, template and test tables."""
    parser.add_argument("--input", **FILES, required=True, metavar="TABLE", help="feature tables with a label")
    parser.add_argument("--background", **FILES, metavar="TABLE", help="more background, which needs no label")
    parser.add_argument(
        "--inject", type=at_least(0), required=True, metavar="N", help="signal events for the data, before the window"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="for data, template and test.root")
    parser.add_argument(
        "--sizes",
        type=at_least(1),
        nargs=3,
        metavar=("DATA", "TEMPLATE", "TEST"),
        help="their background rows (default: all, in the paper's proportions)",
    )
    add_window(parser, "the range of mjj to keep", optional=True)
    add_tree(parser)
    add_expressions(parser)
    add_seed(parser)


def train(parser: ArgumentParser) -> None:
    """Train a classifier to tell data from a background template."""
    parser.add_argument("--data", "--signal", **FILES, required=True, metavar="TABLE", help="class 1")
    parser.add_argument("--template", "--background", **FILES, required=True, metavar="TABLE", help="class 0")
    parser.add_argument(
        "--output", type=Path, required=True, metavar="MODEL", help="the model file, such as model.hepad"
    )
    parser.add_argument(
        "--features",
        default="baseline",
        metavar="SET|a,b,c",
        help="a set such as baseline (default), extended3 or nanoaod, columns, or a mix with commas",
    )
    parser.add_argument("--weight", metavar="EXPR", help="the event weight, such as a column (default: none)")
    parser.add_argument(
        "--negative-weights",
        choices=["drop", "abs", "error"],
        default="drop",
        help="leave such rows out (default), take their absolute weight, or stop",
    )
    add_window(parser, "the range of mjj to train on", optional=True)
    add_tree(parser)
    add_expressions(parser)
    group = parser.add_argument_group("the classifier")
    kinds = "hgbdt (default), anomaly, sklearn-hgb, tmva-bdt, tmva-bdtg, forest, adaboost, nn or svm"
    group.add_argument("--classifier", default="hgbdt", metavar="KIND", help=kinds)
    group.add_argument(
        "--members",
        type=at_least(1),
        metavar="N",
        help="the size of the ensemble (default: 50; forest and adaboost 10; tmva kinds 1)",
    )
    group.add_argument(
        "--options", metavar="STRING", help="tmva kinds: an option string, such as NTrees=850:MaxDepth=3"
    )
    group.add_argument(
        "--systematic", type=not_negative, metavar="DELTA", help="svm: the background's relative error (default: 0.25)"
    )
    group.add_argument(
        "--search", choices=["iterative", "grid"], help="svm: how to find C and gamma (default: iterative)"
    )
    group.add_argument(
        "--tune", type=at_least(0), default=0, metavar="N", help="choose its settings in N optuna trials"
    )
    group = parser.add_argument_group("understanding it")
    group.add_argument(
        "--holdout", type=not_negative, default=0.0, metavar="PART", help="of the rows, to check for overtraining"
    )
    group.add_argument(
        "--plots", type=Path, metavar="DIR", help="draw importances, overtraining and an SVM's search there"
    )
    add_seed(parser)
    add_jobs(parser)


def score(parser: ArgumentParser) -> None:
    """Score each row of feature tables, or each event of particles, with trained models."""
    parser.add_argument("--model", **FILES, required=True, help="several models give the columns score_<file stem>")
    parser.add_argument(
        "--input", **FILES, required=True, metavar="TABLE", help="files, globs, lists, filesets or URLs"
    )
    parser.add_argument(
        "--output", required=True, metavar="SCORES", help=".root (a friend of the input), .parquet or .h5"
    )
    parser.add_argument("--column", default="score", metavar="NAME", help="of the scores (default: score)")
    parser.add_argument("--copy-branches", action="store_true", help="also write all branches of the input")
    parser.add_argument(
        "--variations", **FILES, metavar="NAME", help="also write score_NAME, from the columns <x>_NAME in place of <x>"
    )
    add_streaming(parser, from_model=True)


def evaluate(parser: ArgumentParser) -> None:
    """Draw SIC and ROC curves from scores and truth labels."""
    parser.add_argument("--input", **FILES, required=True, metavar="SCORES", help="tables with score and label")
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("sic.pdf"),
        help="the SIC plot (default: sic.pdf); beside it go .png, .json, .root, _roc.pdf and _roc.png",
    )
    parser.add_argument("--column", **FILES, metavar="NAME", help="of the scores (default: score and all score_*)")
    parser.add_argument("--weight", metavar="EXPR", help="the event weight, which keeps its sign (default: none)")
    parser.add_argument(
        "--systematic",
        type=not_negative,
        metavar="DELTA",
        help="also find the cut of the largest Asimov significance, for this relative error of the background",
    )
    parser.add_argument("--title", help="text above the plots")
    add_window(parser, "the range of mjj to evaluate on", optional=True)
    add_tree(parser)
    add_expressions(parser)


def export(parser: ArgumentParser) -> None:
    """Write a model in a form that runs inside ROOT."""
    parser.add_argument("--model", type=Path, required=True, help="the file that 'hepad train' wrote")
    parser.add_argument(
        "--to",
        choices=["tmva", "cpp"],
        required=True,
        help="a weight file for TMVA::Reader for each member, or one C++ header for the whole model",
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="the folder for those files")


def study(parser: ArgumentParser) -> None:
    """Run an experiment on labelled simulation from a TOML file, and draw it."""
    parser.add_argument("config", type=Path, metavar="STUDY.toml")
    parser.add_argument("--output", type=Path, metavar="DIR", help="for the plot, its numbers and the finished fits")
    parser.add_argument(
        "--tables",
        **FILES,
        type=name_and_value,
        metavar="NAME=TABLE",
        help="other tables, to whose background the sizes scale at equal S/sqrt(B); a name may repeat",
    )
    parser.add_argument(
        "--set",
        **FILES,
        type=name_and_value,
        metavar="KEY=VALUE",
        help="change a setting everywhere, or as in nn.members=5 for one kind of classifier",
    )
    parser.add_argument("--title", help="text above the plot, in place of the config's")
    parser.add_argument(
        "--dry-run", action="store_true", help="check config and data, count the fits, estimate the time"
    )
    add_expressions(parser)
    add_scheduler(parser)
    add_seed(parser, instead="the study's own")
    add_jobs(parser)


def search(parser: ArgumentParser) -> None:
    """Search an unlabelled table for a resonance, and give its p-value."""
    parser.add_argument("config", nargs="?", type=Path, metavar="SEARCH.toml", help="settings, which flags override")
    add_model_flags(parser, SearchOptions)


def confirm(parser: ArgumentParser) -> None:
    """Test a search's candidate on other data, with its region, mass and width frozen."""
    parser.add_argument("search", type=Path, metavar="SEARCH_FOLDER", help="the folder that the search wrote")
    parser.add_argument("--input", nargs="+", required=True, metavar="TABLE", help="data that the search has not seen")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="for the report and result.json")
    parser.add_argument(
        "--candidate", type=at_least(1), default=1, metavar="N", help="its place in the search's list (default: 1)"
    )
    parser.add_argument("--cut", action="append", metavar="EXPR", help="cuts in place of all the search's; may repeat")
    parser.add_argument("--era", metavar="NAME", help="read the new data with this era's own cuts and definitions")
    add_tree(parser)


def limit(parser: ArgumentParser) -> None:
    """Set limits on simulated signals or generic peaks against mass, with systematics, and export them."""
    parser.add_argument("config", type=Path, metavar="LIMIT.toml", help="the search, the luminosity and the signals")
    parser.add_argument("--output", type=Path, metavar="DIR", help="for the report, the exports and the models")
    parser.add_argument("--blind", action=BooleanOptionalAction, help="expected limits only (default: as the search)")
    parser.add_argument(
        "--method", choices=("tagger", "injection"), help="the signal's own classifier (default), or the search's"
    )
    parser.add_argument("--repeats", type=at_least(3), metavar="N", help="trainings at each injection (default: 5)")
    add_scheduler(parser)
    add_seed(parser, instead="the search's")
    add_jobs(parser)


COMMANDS = (demo, download, inspect, features, split, train, score, evaluate, export, study, search, confirm, limit)
