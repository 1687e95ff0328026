"""From patients' ratings to a validated prediction model, its report and a bedside calculator."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from riskfold.core.errors import RiskfoldError
from riskfold.core.version import __version__

if TYPE_CHECKING:
    from riskfold import metrics
    from riskfold.estimators.boost import BoostedBeta
    from riskfold.estimators.cart import CartClassifier
    from riskfold.estimators.chaid import ChaidClassifier
    from riskfold.estimators.gam import GamClassifier, GamRegressor, GamSurvival
    from riskfold.estimators.joint import JointModel
    from riskfold.estimators.svm import ElasticNetSVM
    from riskfold.predicting import load_model
    from riskfold.study.given_risks import validate
    from riskfold.study.run import run

__all__ = [
    "BoostedBeta",
    "CartClassifier",
    "ChaidClassifier",
    "ElasticNetSVM",
    "GamClassifier",
    "GamRegressor",
    "GamSurvival",
    "JointModel",
    "RiskfoldError",
    "__version__",
    "load_model",
    "metrics",
    "run",
    "validate",
]

# Loaded on first use, so that the command line starts without pandas, numba or scikit-learn.
_HOMES = {
    "BoostedBeta": "estimators.boost",
    "CartClassifier": "estimators.cart",
    "ChaidClassifier": "estimators.chaid",
    "ElasticNetSVM": "estimators.svm",
    "GamClassifier": "estimators.gam",
    "GamRegressor": "estimators.gam",
    "GamSurvival": "estimators.gam",
    "JointModel": "estimators.joint",
    "load_model": "predicting",
    "run": "study.run",
    "validate": "study.given_risks",
}

# glibc hands each freed array back to the system, which must then clear new pages for the next, until it has
# seen a larger block freed, of up to 32 MB. Until then, resampling 100,000 patients takes three times as long.
bytes(32_000_000)


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("riskfold.metrics")
    if name in _HOMES:
        return getattr(import_module(f"riskfold.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'riskfold' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
