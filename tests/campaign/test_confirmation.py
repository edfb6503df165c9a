"""What a confirmed score may claim, and which metrics a search may go by."""

import json
import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import doe_ml
from doe_ml.errors import StudyError
from doe_ml.report.text.decision import decision
from doe_ml.report.text.sentences import conclusions

RANGE = {"factors": {"x": {"low": 0, "high": 1}}, "budget": 30}
LEVELS = {"factors": {"x": [1, 2, 3]}, "design": "factorial", "confirm": 5, "maximize": "y"}


def noise(*key):
    return np.random.default_rng(key).normal(0, 0.01)


def codes(analysis):
    return {note.code for note in analysis.warnings}


@pytest.mark.parametrize(
    "keys", [{"maximize": "test_acc"}, {"maximize": "val_acc", "require": ["test_acc >= 0.5"]}]
)
def test_refining_on_a_test_metric_stops_at_the_first_trial(keys):
    calls = []
    with pytest.raises(StudyError, match=r"test_acc is measured on the test rows.*by val_acc"):
        doe_ml.run(RANGE | keys, lambda x: calls.append(x) or {"val_acc": x, "test_acc": x})
    assert len(calls) == 1


def test_a_script_and_told_results_are_refused_too(tmp_path):
    line = """{python} -c "print('val acc: 1, test acc: {x}')" """
    runner = {"runner": {"type": "command", "run": line}}
    with pytest.raises(StudyError, match="Choose by val acc"):
        doe_ml.run(RANGE | runner | {"maximize": "test acc"})
    (study := tmp_path / "s.yaml").write_text(json.dumps(RANGE | {"maximize": "test_acc"}))
    rows = [row | {"val_acc": 1, "test_acc": row["x"]} for row in doe_ml.ask(study)]
    with pytest.raises(StudyError, match="Choose by val_acc"):
        doe_ml.tell(study, rows)


def test_the_winners_test_metrics_are_quoted_with_intervals():
    tested = []

    def train(x, seed):
        tested.append(x / 10 + noise(seed, 0))
        return {"val_acc": x + noise(seed, x), "test_acc": tested[-1]}

    analysis = doe_ml.run(LEVELS | {"maximize": "val_acc"}, train)
    score, fresh = analysis.best.test["test_acc"], tested[-5:]
    interval = stats.t.interval(0.95, 4, np.mean(fresh), stats.sem(fresh))
    assert (score.low, score.high) == pytest.approx(interval)
    said = " ".join(conclusions(analysis))
    assert "have test_acc 0.3" in said and "covers new seeds, not new rows" in said
    assert codes(analysis).isdisjoint({"ignores_seed", "confirmation_differs"})


@pytest.mark.parametrize("replicates", [1, 2])
def test_a_trial_that_ignores_its_seed_gets_no_interval_and_no_more_repeats(replicates):
    calls = Counter()

    def train(x, seed):
        calls[x] += 1
        return math.sin(3 * x + 0.1)

    keys = {"maximize": "y", "baseline": {"x": 0.05}, "replicates": replicates}
    analysis = doe_ml.run(RANGE | keys, train)
    best = analysis.best
    assert (best.confirmed.seeds, best.confirmed.low, best.gain.low) == (1, None, None)
    assert max(calls.values()) <= replicates + 2
    assert replicates == 1 or sum(count == 1 for count in calls.values()) > 1
    said = " ".join(conclusions(analysis))
    assert "ignores its seed" in said and "±" not in said.partition("Repeated")[2]
    assert "The seed made no difference" in said
    shown = said + str(decision(analysis))
    assert "Confirmed" not in shown and "score to quote" not in shown


def test_identical_confirmations_give_no_interval():
    analysis = doe_ml.run(LEVELS | {"baseline": {"x": 1}}, lambda x: x / 4)
    assert (analysis.best.confirmed.low, analysis.best.gain.low) == (None, None)
    assert "ignores_seed" in codes(analysis)


def test_an_accuracy_that_ties_by_chance_is_still_confirmed():
    analysis = doe_ml.run(
        LEVELS | {"seeds": [1, 2]}, lambda x, seed: (40 + x - (seed > 2) * seed % 3) / 45
    )
    assert analysis.best.confirmed.seeds == 5


def test_a_confirmed_score_far_from_the_observed_one_is_remarked_on():
    def train(x, seed):
        return x / 10 + (0.6 if seed == 1 else 0.4 + noise(seed))

    analysis = doe_ml.run(LEVELS | {"seeds": [1]}, train)
    assert "is far from the observed 0.9" in " ".join(conclusions(analysis))


def test_a_trial_that_uses_its_seed_gets_its_whole_confirmation():
    keys = {"maximize": "y", "baseline": {"x": 0.05}, "probe": False}
    analysis = doe_ml.run(RANGE | keys, lambda x, seed: math.sin(3 * x) + noise(seed, int(x * 1e6)))
    assert analysis.best.gain.seeds == 5 and analysis.best.gain.low > 0
    assert analysis.trials.used <= 30
