"""The cause of a failure is stored, shown and exported, so it must not quote a credential."""

import os
import re
from dataclasses import replace

from doe_ml.study.study import Study
from doe_ml.study.trials import Outcome

SHORTEST = 8  # a shorter value, such as 1 or true, would be found everywhere
_SECRET_NAME = re.compile(
    r"(?i)(token|secret|password|passwd|passphrase|credentials?|(api|access|secret|private)_?key)$"
)
_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")


def without_secrets(outcome: Outcome, study: Study) -> Outcome:
    """Hides a URL's login, and the variables and fixed settings that are named as secrets."""
    if not (error := outcome.error):
        return outcome
    env = (study.runner or {}).get("env")
    named = [*os.environ.items(), *study.fixed.items(), *(env.items() if type(env) is dict else ())]
    secrets = {str(value) for name, value in named if _SECRET_NAME.search(str(name))}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST:
            error = error.replace(secret, "***")
    return replace(outcome, error=_LOGIN.sub("***", error))
