"""Column names: finding the one that a user means, and what a name says about its column."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

from doe_ml.errors import TableError, listing, suggestion
from doe_ml.study.file.factors import RESERVED_NAMES

Hint = Literal["block", "id", "remark", "progress", "measurement", "setting"]


_TOOL_PREFIX = re.compile(r"^(params?_|values?_|user_attrs_|mean_(test_)?|config/|\w+\.)")
_SECTION = re.compile(r"(?i)(train|val|valid|validation|eval|test|epoch|batch|system|charts)/")
_ORDINAL = r"(_(id|idx|index|no|nr|num|number))?"
_WHOLE_NAMES: dict[Hint, str] = {
    "block": (
        r"((?!n_|num_)(\w+_)?seed|random_state|kfold|((cv|k|outer|inner|data)_)?(fold|split)"
        rf"|rep|repeat|repetition|replicate|replication|replica|block|run|trial){_ORDINAL}(_?\d)?"
    ),
    "id": (
        r"(\w+_)?(id|uuid|uid|hash|path|dir|uri|url)|unnamed_\d+|index|idx|row|number|no|nr|name"
        r"|(run|std|standard)_?order|(run|trial|job|exp|experiment|config)_?(name|id|no|number)?"
        r"|(\w+_)?(run|save|output|log|ckpt|checkpoint|wandb)_name|path_\w+"
    ),
    "remark": (
        r"(\w+_)?(notes?|comments?|remarks?|description|message|traceback|timestamp|date|datetime"
        r"|at|pid|host|hostname|user|commit|tags?)|date\w*|created|updated|started|finished|node_ip|(\w+_)?reason"
    ),
    "progress": (
        r"((best|last|final|current|stop|stopped|completed|epoch|train|trainer|training)_)?"
        r"(global_)?(epoch|step|iter|iteration)|(\w+_)?(converged|diverged|stopped)|is_best|done"
        r"|(\w+_)?(epochs|steps|iters|iterations)_(run|done|completed|used|taken)"
    ),
    "measurement": r"model_size",
    "setting": (
        r"max_(\w+_)?(seconds|secs?|minutes|hours|(run|wall)?time|epochs?|steps?|iter\w*)"
        r"|top_[pk]|(val|valid|validation|test)_(split|ratio)"
    ),
}
_SETTING_WORDS = re.compile(
    r"lr|learning|decay|wd|dropout|momentum|alpha|beta|gamma|lambda|eta|eps|epsilon|c|k|reg"
    r"|coef|dim|layers|units|heads|hidden|estimators|neighbors|subsample|colsample|warmup"
    r"|smoothing|threshold|limit|budget|tol|tolerance|patience|lora"
)
# Alone these are settings, but `weight_norm`, `tree_depth` and `file_size` may well be results.
_EITHER_WORDS = re.compile(
    r"weight|size|depth|width|leaves|temperature|batch|frac|fraction|penalty|scale|clip|l1|l2"
)
_SETTING_OPENERS = ("max", "min", "n", "num", "batch", "hidden")
_CHOICE = re.compile(
    r"(\w+_)?(model|arch|architecture|backbone|net|network|encoder|decoder|method|approach|algo"
    r"|algorithm|classifier|regressor|estimator|optimi[sz]er|optim|opt|solver|scheduler|sampler"
    r"|activation|kernel|augmentation|tokeni[sz]er|strategy|variant|ablation|prompt|llm|dataset)"
    r"s?(_?(name|type|id))?"
)
_OUTCOME = re.compile(r"(best|last|final|current|saved|output)_")
_MEASUREMENT_WORDS = re.compile(
    r"acc|accuracy|loss|logloss|auc|auroc|auprc|roc|f1|precision|recall|score|error|err|mse|rmse"
    r"|mae|mape|r2|nll|ece|bleu|rouge\w*|meteor|wer|cer|perplexity|ppl|map|ndcg|mrr|iou|miou|dice"
    r"|psnr|ssim|fid|mcc|kappa|brier|top|reward|return|regret|metrics?|objective|result|std|sd|se"
    r"|stderr|rank|val|valid|validation|test|eval|best|final|time|runtime|walltime|duration"
    r"|elapsed|seconds?|secs?|ms|minutes|hours|latency|throughput|memory|mem|mb|gb|flops|gflops"
    r"|params|parameters|cost|energy|trained|specificity|sensitivity"
)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Normalise a name's letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def matches(wanted: str, names: Iterable[str]) -> list[str]:
    """Find the names that `wanted` may mean, by the closest kind of match."""
    names = list(names)
    key = plain(wanted)
    bare = re.sub(r"^params?[_.]", "", key)
    return (
        [name for name in names if name == wanted.strip()]
        or [name for name in names if plain(name) == key]
        or [name for name in names if key in _without_prefixes(name)]
        or [name for name in names if plain(name) == bare]
    )


def find_column(wanted: str, names: Sequence[str], option: str) -> str:
    found = matches(wanted, names)
    if len(found) > 1:
        raise TableError(f'{option} "{wanted}" could be {listing(found, "or")}. Name one in full.')
    if not found:
        raise TableError(f'{option} "{wanted}" is not a column. {suggestion(wanted, names)}')
    return found[0]


def hint(name: str) -> Hint | None:
    """Guess from its name what a column holds. Its values may overrule this."""
    spaced, words = _spaced(name), _words(name)
    for kind, pattern in _WHOLE_NAMES.items():
        if re.fullmatch(pattern, "_".join(words)):
            return kind
    if _SECTION.match(name):
        return "measurement"
    # The last telling word decides: `loss_decay` is a setting and `batch_loss` a measurement.
    for word in reversed(re.findall(r"[^\W_]+", re.sub(r"@\w+|_at_\w+", "", plain(spaced)))):
        stems = (word, word.rstrip("0123456789"))
        if any(map(_MEASUREMENT_WORDS.fullmatch, stems)):
            return "measurement"
        if any(map(_EITHER_WORDS.fullmatch, stems)):
            return "setting" if len(words) == 1 or words[0] in _SETTING_OPENERS else None
        if any(map(_SETTING_WORDS.fullmatch, stems)):
            return "setting"
    return None


def names_a_choice(name: str) -> bool:
    """Whether a name is that of a setting whose levels are words, as `model` and `solver` are."""
    return bool(_CHOICE.fullmatch("_".join(_words(name)))) and not names_an_outcome(name)


def names_an_outcome(name: str) -> bool:
    """Whether a name tells what became of a setting, as `final_lr` and `saved_model` do."""
    return bool(_OUTCOME.match("_".join(_words(name))))


def is_export(names: Iterable[str]) -> bool:
    return set(RESERVED_NAMES) <= set(names)


def spell_rows(labels: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(labels))
    return f"row{'s' * (len(distinct) > 1)} {listing(distinct)}"


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.rpartition("__")[2])


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", plain(_spaced(name)))


@lru_cache(maxsize=4096)
def _without_prefixes(name: str) -> tuple[str, ...]:
    """`mean_test_f1` also answers to `test_f1` and `f1`, and `metrics.loss` to `loss`."""
    key = plain(name)
    prefix = _TOOL_PREFIX.match(key)
    return (key[prefix.end() :], key.removeprefix("mean_")) if prefix else ()
