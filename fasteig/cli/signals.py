"""Stopping cleanly: a scheduler's SIGTERM and a closed terminal unwind a command as Ctrl-C does."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stopped(KeyboardInterrupt):
    """A signal has asked the command to stop. The exit code is the one that shells give for that signal."""

    def __init__(self, number: int = signal.SIGINT) -> None:
        self.exit_code = 128 + number


@contextmanager
def _handling(handler: Callable[[int], None]) -> Iterator[None]:
    with ExitStack() as stack:
        for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):  # nohup's wish stands
                stack.callback(signal.signal, number, signal.signal(number, lambda caught, _: handler(caught)))
        yield


@contextmanager
def stoppable() -> Iterator[None]:
    """Within the block, a stop signal raises `Stopped`."""

    def stop(number: int) -> None:
        raise Stopped(number)

    with _handling(stop):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A stop signal waits until the block ends, so that no output is left half written.

    Calls to a pool or a future need it too: an exception that lands just after they take a lock leaves it held.
    """
    caught: list[int] = []
    with _handling(caught.append):
        yield
    if caught:
        raise Stopped(caught[0])
