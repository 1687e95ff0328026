"""Calls spread over this machine's cores, through joblib's pool of processes.

This process is one of the workers. The others need over a second to start, and get work only once they have,
so a small study never waits for them. `joblib.Parallel` cannot work so: it leaves the caller idle, and sends
work to processes that are still starting. `python -m benchmarks workers` measures the difference.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from numba.core.event import install_recorder

from riskfold.core.errors import RiskfoldError

KILLED = (
    "A worker was killed, probably for lack of memory. Run the same command with fewer --jobs; "
    "the finished folds are kept."
)
Submit = Callable[[Callable[[], Any]], Future]


class Task(NamedTuple):
    function: Callable[[], Any]
    #: The first of its kind, which may have kernels to compile. Such calls come before the others.
    leads: bool = False


def core_count(wanted: int | None = None) -> int:
    """By default all, within any container's or batch job's quota. A pool's daemon may start no process."""
    if wanted == 1 or multiprocessing.current_process().daemon:
        return 1
    from joblib import cpu_count

    return wanted or cpu_count()


class Cores:
    def __init__(self, count: int, warm_up: Callable[[], None]) -> None:
        """Each other process calls `warm_up` before it takes work."""
        from joblib.externals.loky import ProcessPoolExecutor

        self.count = count
        one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        self._lifeline = multiprocessing.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(
            count - 1, initializer=_start, initargs=(self._lifeline[0], warm_up), env=one_thread
        )
        self._earlier_threads = set(threading.enumerate())
        with _interrupts_ignored():
            self._starting = {self._pool.submit(int) for _ in range(count - 1)}
        #: For each worker that is free: how to give it a call.
        self._free: list[Submit] = [_in_thread]

    def unordered(self, calls: Iterable[Task]) -> Iterator[tuple[int, Any]]:
        """Each call's position and result, as they finish. A call is drawn only when a worker is free.

        Once this process has had to compile, it makes the leading calls alone. The others then load what it
        has compiled, where they would each have compiled it again.
        """
        waiting, leading = enumerate(calls), True
        running: dict[Future, tuple[int, Submit]] = {}
        finished: list[tuple[int, Any]] = []
        with install_recorder("numba:compile") as compiled:
            while True:
                while self._free:
                    here = _in_thread in self._free
                    if (leading and compiled.buffer and not here) or not (numbered := next(waiting, None)):
                        break
                    submit = self._free.pop(self._free.index(_in_thread) if here else -1)
                    number, (function, leading) = numbered
                    running[submit(function)] = number, submit
                yield from finished
                if not running:
                    return
                finished = self._wait(running)

    def _wait(self, running: dict[Future, tuple[int, Submit]]) -> list[tuple[int, Any]]:
        """Until a worker is free. The calls that have finished leave `running`, and are returned."""
        finished = []
        for future in wait([*running, *self._starting], return_when=FIRST_COMPLETED).done:
            try:
                result = future.result()
            except BrokenProcessPool:
                raise RiskfoldError(KILLED) from None
            if future in self._starting:
                self._starting.remove(future)
                self._free.append(self._submit)
            else:
                number, submit = running.pop(future)
                finished.append((number, result))
                self._free.append(submit)
        return finished

    def _submit(self, function: Callable[[], Any]) -> Future:
        try:
            return self._pool.submit(function)
        except BrokenProcessPool:
            raise RiskfoldError(KILLED) from None

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)
        for end in self._lifeline:
            end.close()
        # The pool does not wait for the thread that frees its semaphores. Exiting first prints leak warnings.
        for thread in set(threading.enumerate()) - self._earlier_threads:
            if thread.name == "QueueFeederThread":
                thread.join(timeout=1)


@contextmanager
def _interrupts_ignored() -> Iterator[None]:
    """Ctrl-C is the driver's to handle. Processes started meanwhile ignore it from their first moment."""
    handler = signal.getsignal(signal.SIGINT) if threading.current_thread() is threading.main_thread() else None
    if handler is not None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        if handler is not None:
            signal.signal(signal.SIGINT, handler)


def _in_thread(call: Callable[[], Any]) -> Future:
    """In a thread that never delays this process's exit, so that the main one can save and be stopped."""
    future: Future = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def _start(lifeline: Connection, warm_up: Callable[[], None]) -> None:
    """A worker must not outlive a driver that was killed. The driver alone holds the pipe's other end."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Not every system passes that on to a new process.
    gc.set_threshold(300_000)  # As the command line does, for quicker imports.

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    warm_up()
