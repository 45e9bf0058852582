"""Time and peak memory of the contenders in a race."""

import ctypes
import gc
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

from benchmarks.job import Race
from skcourse._compat.accelerator.patching import accelerating

OURS = "skcourse"

_SECONDS_EACH = 1.0  # a contender that has run this long gets no more rounds
_MOST_ROUNDS = 25
# BLAS and OpenMP threads spin for a while after a call, and would slow the next contender.
_SETTLE = 0.12
_BURST = 0.05


@dataclass
class Measurement:
    result: Any
    megabytes: float
    best: float
    spent: float


@accelerating("never")  # a peer must run its own code, even under the accelerator
def run(race: Race) -> dict[str, Measurement]:
    """Take turns, so that a slow spell of the machine hits everyone, and keep each best time."""
    race.ours()  # the first call of a process is measured in startup.py
    calls = {OURS: race.ours, **race.peers}
    measured = {name: _first_run(call) for name, call in calls.items()}
    for turn in range(_MOST_ROUNDS):
        for name, call in calls.items():
            # Every contender gets a warm run, unless it is so slow that warming up is immaterial.
            if measured[name].spent < _SECONDS_EACH * (5 if turn == 0 else 1):
                _burst(call, measured[name])
    return measured


def _burst(call, measurement: Measurement) -> None:
    began = time.perf_counter()
    time.sleep(_SETTLE)
    while (start := time.perf_counter()) - began < _SETTLE + _BURST:
        call()
        measurement.best = min(measurement.best, time.perf_counter() - start)
    measurement.spent += time.perf_counter() - began


def _first_run(call) -> Measurement:
    """Watch the resident memory from another thread, which sees what C libraries allocate too."""
    _return_free_memory()
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        result = call()
    finally:
        seconds = time.perf_counter() - start
        done.set()
        watcher.join()
    peak = max(*sizes, process.memory_info().rss)
    return Measurement(result, (peak - sizes[0]) / 1e6, seconds, seconds)


def _return_free_memory() -> None:
    gc.collect()
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):  # only glibc has it
            ctypes.CDLL(None).malloc_trim(0)
