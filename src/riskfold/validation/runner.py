"""Runs folds on the workers, reusing and saving checkpoints and reporting progress."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from riskfold.validation.checkpoints import Checkpoints
from riskfold.validation.folds import Fold, FoldResult, Job, fingerprint
from riskfold.validation.workers import Batch, Workers

#: Quick folds are sent in batches of about this many seconds, which is the most that a kill can cost them.
BATCH_SECONDS = 0.5
#: A job's final fit and its first fold of cross-validation call the kernels that its other folds will.
LEADING_FOLDS = 2


class Assignment(NamedTuple):
    label: str
    job: Job
    folds: Sequence[Fold]


@dataclass
class Runner:
    workers: Workers
    checkpoints: Checkpoints | None = None
    #: Is told a label, how many more of its folds are done, and how many more there are in all.
    progress: Callable[[str, int, int], None] = lambda label, done, added: None
    _seconds: dict[str, float] = field(default_factory=dict)

    def run(self, work: Sequence[Assignment]) -> list[list[FoldResult]]:
        """The results of each piece of work's folds, in order. Equal folds are computed once."""
        keys = [[fingerprint(job.fingerprint, fold) for fold in folds] for _, job, folds in work]
        results: dict[str, FoldResult] = {}
        waiting: dict[str, list[Assignment]] = {}
        queues = []
        for piece, its_keys in zip(work, keys, strict=True):
            queue = []
            for key, fold in zip(its_keys, piece.folds, strict=True):
                if self.checkpoints and (saved := self.checkpoints.get(key)):
                    results[key] = saved
                    continue
                if key not in waiting:
                    queue.append((key, fold))
                waiting.setdefault(key, []).append(piece)
            self.progress(piece.label, sum(key in results for key in its_keys), len(its_keys))
            queues.append(Batch(piece.job, queue))
        for finished in self.workers.run(self._batches(queues)) if waiting else ():
            if self.checkpoints:
                self.checkpoints.put(finished)
            for key, result in finished:
                results[key] = result
                for piece in waiting[key]:
                    self._seconds[piece.job.fingerprint] = result.seconds
                    self.progress(piece.label, 1, 0)
        return [[results[key] for key in its_keys] for its_keys in keys]

    def _batches(self, queues: Sequence[Batch]) -> Iterator[Batch]:
        """The leading folds of each job that is new to this run, and then the rest."""
        new = {
            job.fingerprint: k for k, (job, _, _) in enumerate(queues) if job.fingerprint not in self._seconds
        }
        for job, folds, _ in (queues[k] for k in new.values()):
            yield from (Batch(job, [fold], leads=True) for fold in folds[:LEADING_FOLDS])
        for k, (job, folds, _) in enumerate(queues):
            start = LEADING_FOLDS if new.get(job.fingerprint) == k else 0
            while start < len(folds):
                seconds = self._seconds.get(job.fingerprint, BATCH_SECONDS)
                size = max(1, min(int(BATCH_SECONDS / max(seconds, 1e-3)), len(folds) // self.workers.count))
                yield Batch(job, folds[start : start + size])
                start += size
