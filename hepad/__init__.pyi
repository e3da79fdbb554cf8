# The public names. To export another, add a line `from .its.module import name as name`.
from . import plot as plot
from .classifiers.anomaly import AnomalyBDT as AnomalyBDT
from .classifiers.ensemble import Ensemble as Ensemble
from .classifiers.hgbdt import HGBDT as HGBDT
from .classifiers.svm_hint import SVMHint as SVMHint
from .classifiers.tmva import TMVABDT as TMVABDT
from .classifiers.tmva import TMVABDTG as TMVABDTG
from .core.cutflow import CutFlow as CutFlow
from .core.errors import HepadError as HepadError
from .core.errors import HepadWarning as HepadWarning
from .features.dijet import dijet_features as dijet_features
from .features.table import read_table as read_table
from .jets.observable import Observable as Observable
from .jets.subjettiness import nsubjettiness as nsubjettiness
from .models.model import Model as Model
from .models.model import load_model as load_model
from .models.training import train as train
from .pipelines.features import write_features as write_features
from .pipelines.run import Written as Written
from .pipelines.scores import write_scores as write_scores
from .searches.run import search as search
from .stats.sic import SICCurve as SICCurve
from .stats.sic import sic_curve as sic_curve
from .stats.significance import asimov_significance as asimov_significance
from .studies.result import PointResult as PointResult
from .studies.result import StudyResult as StudyResult
from .studies.run import study as study

__version__: str
