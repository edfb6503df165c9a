"""More tasks that really train a model, on which the method was developed."""

from typing import Any

from live_tasks import LiveTask, digits, friedman
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import RidgeClassifier, SGDRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from surrogate_tasks import Factor, Settings


def _svr(s: Settings, seed: int) -> Any:
    return SVR(C=s["C"], gamma=s["gamma"], epsilon=s["epsilon"], max_iter=1000)


def _tree(s: Settings, seed: int) -> Any:
    return DecisionTreeRegressor(random_state=seed, **s)


def _fourier(s: Settings, seed: int) -> Any:
    features = RBFSampler(gamma=s["gamma"], n_components=s["features"], random_state=seed)
    return make_pipeline(features, RidgeClassifier(s["alpha"]))


def _sgd(s: Settings, seed: int) -> Any:
    return SGDRegressor(max_iter=10, tol=None, random_state=seed, **s)


def _adam(s: Settings, seed: int) -> Any:
    return MLPRegressor(
        hidden_layer_sizes=(s["width"],), activation=s["activation"], alpha=s["alpha"],
        batch_size=s["batch"], learning_rate_init=s["rate"], beta_1=s["beta"], max_iter=6,
        random_state=seed,
    )  # fmt: skip


MORE_LIVE = {
    "svr": LiveTask(
        (Factor("C", 1e-2, 1e3, log=True), Factor("gamma", 1e-4, 1e2, log=True),
         Factor("epsilon", 1e-2, 10, log=True)),
        friedman, _svr, (0.181, 0.889),
    ),
    "tree": LiveTask(
        (Factor("max_depth", 1, 20, integer=True),
         Factor("min_samples_leaf", 1, 100, log=True, integer=True),
         Factor("max_features", 0.1, 1), Factor("ccp_alpha", 1e-4, 10, log=True),
         Factor("splitter", levels=("best", "random"))),
        friedman, _tree, (0.352, 0.633),
    ),
    "fourier": LiveTask(
        (Factor("gamma", 1e-5, 10, log=True), Factor("features", 8, 128, log=True, integer=True),
         Factor("alpha", 1e-6, 1e3, log=True)),
        digits, _fourier, (0.645, 0.953),
    ),
    "sgd": LiveTask(
        (Factor("eta0", 1e-4, 10, log=True), Factor("alpha", 1e-6, 10, log=True),
         Factor("loss", levels=("squared_error", "huber", "epsilon_insensitive")),
         Factor("penalty", levels=("l2", "l1")),
         Factor("learning_rate", levels=("constant", "invscaling")),
         Factor("power_t", 0.05, 0.9, when=("learning_rate", ("invscaling",)))),
        friedman, _sgd, (0.0, 0.717),
    ),
    "adam": LiveTask(
        (Factor("rate", 1e-3, 10, log=True), Factor("beta", 0, 0.99),
         Factor("alpha", 1e-6, 100, log=True), Factor("width", 4, 128, log=True, integer=True),
         Factor("batch", 40, 400, log=True, integer=True),
         Factor("activation", levels=("relu", "tanh", "logistic"))),
        friedman, _adam, (-0.286, 0.706),
    ),
}  # fmt: skip
