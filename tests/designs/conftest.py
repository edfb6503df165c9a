import pytest

from doe_ml.designs.build import build_design
from doe_ml.study.file.load import load_study


def _study(factors, **keys):
    if isinstance(factors, int):
        factors = {f"x{index}": {"low": -1, "high": 1} for index in range(factors)}
    return load_study({"factors": factors, "maximize": "y", "refine": False, **keys})


@pytest.fixture(scope="session")
def study_of():
    """A study of these factors; a number stands for so many ranges from -1 to 1."""
    return _study


@pytest.fixture(scope="session")
def design_of():
    return lambda factors, **keys: build_design(_study(factors, **keys))


@pytest.fixture(scope="session")
def coded_of():
    """The design as a coded matrix."""

    def coded(factors, **keys):
        study = _study(factors, **keys)
        return study.space.encode(build_design(study).points)

    return coded


@pytest.fixture(scope="session")
def models():
    """Two models, each with a hyperparameter of its own, and a switch that they share."""
    return {
        "model": ["svc", "knn"],
        "C": {"low": 0.01, "high": 100, "log": True, "when": {"model": "svc"}},
        "k": {"low": 1, "high": 64, "log": True, "integer": True, "when": {"model": "knn"}},
        "scale": [True, False],
    }
