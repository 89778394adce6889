"""Collaborative filtering: ratings in, fast models, honest measures."""

# Lazy, so that `cflib --help` pays for neither numba nor pandas.
lazy from cflib.data.catalogue import load
lazy from cflib.data.ratings import Ratings
lazy from cflib.data.reader import read_ratings
lazy from cflib.data.synthetic import synthetic
lazy from cflib.metrics.evaluation import evaluate
lazy from cflib.models.asymmetric import AFM, SVDpp
lazy from cflib.models.base import Model
lazy from cflib.models.bayesian import BayesianMF
lazy from cflib.models.combinators import Blend, Residual
lazy from cflib.models.contract import check_model
lazy from cflib.models.factorized_knn import FactorizedKNN
lazy from cflib.models.global_effects import GlobalEffects
lazy from cflib.models.knn import ItemKNN, UserKNN
lazy from cflib.models.learned_knn import LearnedKNN
lazy from cflib.models.namf import NAMF
lazy from cflib.models.rank_svd import RankSVD
lazy from cflib.models.storage import load_model
lazy from cflib.models.svd import SVD
lazy from cflib.search.space import Parameter
lazy from cflib.tuning.cross_validation import cross_validate
lazy from cflib.tuning.tune import tune

__version__ = "0.1.0"
__all__ = [
    "AFM",
    "NAMF",
    "SVD",
    "BayesianMF",
    "Blend",
    "FactorizedKNN",
    "GlobalEffects",
    "ItemKNN",
    "LearnedKNN",
    "Model",
    "Parameter",
    "RankSVD",
    "Ratings",
    "Residual",
    "SVDpp",
    "UserKNN",
    "check_model",
    "cross_validate",
    "evaluate",
    "load",
    "load_model",
    "read_ratings",
    "synthetic",
    "tune",
]
