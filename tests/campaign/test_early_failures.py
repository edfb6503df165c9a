import pytest

from doe_ml.campaign.early_failures import EarlyFailures
from doe_ml.study.file.load import load_study
from doe_ml.study.trials import Outcome

STUDY = load_study({"factors": {"model": ["a", "b"]}, "maximize": "y"})


def should_stop(models, errors):
    trials = [STUDY.trials("design", [{"model": model}])[0] for model in models]
    wire = EarlyFailures(STUDY.space, trials)
    for error in errors:
        wire.see(Outcome("failed", error=error) if error else Outcome("done", {"y": 1}))
    return wire.should_stop


@pytest.mark.parametrize(
    ("models", "errors", "expected"),
    [
        ("abababab", ["boom"] * 4, False),
        ("abababab", ["boom"] * 5, True),
        ("abababab", [f"KeyError: 'k{n}' at {n}.5" for n in range(5)], True),
        ("abababab", ["boom"] * 5 + ["bang"], False),
        ("abababab", ["boom"] * 5 + [None], False),
        ("abababab", [None] * 5, False),
        ("aaaaaabb", ["boom"] * 6, False),  # b has not had its turn
        ("aaaaaabb", ["boom"] * 7, True),
    ],
)
def test_it_trips_only_on_like_failures_across_the_levels(models, errors, expected):
    assert should_stop(models, errors) is expected
