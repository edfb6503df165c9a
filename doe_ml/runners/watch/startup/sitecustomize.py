"""Python runs this as a trial's program starts, since its folder leads the PYTHONPATH.

It reports the files that the program opens, the signals that it handles and a crash, and then runs
the environment's own `sitecustomize`. It must load in any Python 3, and may not import doe.
"""

import os
import sys


def _watch(here: str, reports: str, folder: str) -> None:
    import signal
    import time

    path = os.path.join(here, os.pardir, "opens.py")
    opens = type(sys)("opens")
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), vars(opens))

    def tell(*event: object, topic: str = "files") -> None:
        try:
            with open(os.path.join(reports, topic), "a") as file:
                file.write(ascii(event) + "\n")
        except OSError:  # the trial is over, and has left this process behind
            return

    def tell_crash(event: str, arguments: object, own: int = os.getpid()) -> None:
        if event == "sys.excepthook" and os.getpid() == own:
            tell("crash", time.time(), topic="programs")

    # A program may end its own helpers by a signal, so only the last outermost Python reports.
    # It takes over what the one before it had got by then, as `eval.py` does from `train.py`.
    if os.environ.pop("DOE_WATCH_SIGNALS", None):
        draft = os.path.join(reports, str(os.getpid()))
        signals = os.path.join(reports, "signals")
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o600)
        if os.path.exists(signals):
            with open(signals, "rb") as file:
                os.write(descriptor, file.read())
        signal.set_wakeup_fd(descriptor)
        os.replace(draft, signals)
        os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
        tell("start", time.time(), topic="programs")
        sys.addaudithook(tell_crash)
    opens.OpenWatcher(tell).start(folder)


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [place for place in sys.path if place != here]
    reports = os.environ.get("DOE_WATCH_REPORTS", "")
    if hasattr(sys, "addaudithook") and os.path.isdir(reports):
        _watch(here, reports, os.environ["DOE_WATCH_FOLDER"])
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        sys.modules[__name__] = own
        if error.name != __name__:
            raise


if __name__ == "sitecustomize":
    _start()
