"""A cooperative scheduler that runs the job with the least attained service first.

Python runs one thread at a time, and threads that call numpy on small arrays lose much of that time in
contention for the GIL. With the scheduler, short jobs overtake long ones, and a long fit uses the remaining
time. A fraction of the time is reserved for overdue jobs, so that a stream of short jobs cannot starve them.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

# The CPU time that a short job keeps running for. Otherwise a burst of page runs would all finish at its end.
MIN_TIME_SLICE_SECONDS = 0.05
MAX_TIME_SLICE_SECONDS = 0.1  # after this the next job may start, even if the running one has not yielded
ROUND_ROBIN_SECONDS = 2.0  # jobs with this much service are long, and run round-robin
OVERDUE_SECONDS = 3.0  # the time from its start after which a job is overdue, unless it has low priority
RESERVED_FRACTION = 1 / 10  # of the CPU time, which overdue jobs receive whatever their rank
# The range of intervals between a waiting job's checks for cancellation and for an expired time slice.
MIN_POLL_INTERVAL_SECONDS, MAX_POLL_INTERVAL_SECONDS = 0.03, 0.5


@dataclass(eq=False)
class Job:
    """The scheduling state of one thread's computation."""

    check_cancelled: Callable[[], object]  # raises if the job is cancelled
    min_rank: float  # positive for low-priority work
    start_time: float  # in time.monotonic() seconds
    start_cpu_time: float  # in time.thread_time() seconds
    service_seconds: float = 0.0  # CPU time, up to the end of its latest time slice
    # For each lock that it holds, the service that does not count because a job of lower rank waits for the lock.
    waived_seconds: dict[threading.Lock, float] = field(default_factory=dict)
    has_reserved_slice: bool = False  # whether its current time slice is from the reserved time
    scheduled: threading.Event = field(default_factory=threading.Event)

    @property
    def rank(self) -> float:
        """The service that counts for scheduling, in seconds. The waiting job with the lowest runs next."""
        service_seconds = self.service_seconds - max(self.waived_seconds.values(), default=0)
        return max(self.min_rank, min(service_seconds, ROUND_ROBIN_SECONDS))

    @property
    def virtual_time(self) -> float:
        """When the reserved time alone would have given it its service. The overdue job with the earliest runs first.

        So old jobs finish in order, and a very long one does not keep the reserved time from the others.
        """
        return self.start_time + self.service_seconds / RESERVED_FRACTION

    def is_overdue(self, now: float) -> bool:
        """Return whether the job may use the reserved time at `now`, in `time.monotonic` seconds."""
        return not self.min_rank and now - self.start_time >= OVERDUE_SECONDS

    def measure_service(self) -> float:
        """Return the job's CPU time so far, in seconds. Only its own thread may call this."""
        return time.thread_time() - self.start_cpu_time


class JobScheduler:
    """Grants time slices to one job at a time. Each thread has at most one job."""

    def __init__(self) -> None:
        self._lock, self._thread = threading.Lock(), threading.local()
        self._waiting: list[Job] = []  # in the order in which they were queued
        self._running: list[Job] = []  # the last has the time slice, and any others have overrun theirs
        self._slice_start_time = 0.0
        self._reserved_seconds = 0.0  # the CPU time that overdue jobs are owed, or have overdrawn if negative

    @contextmanager
    def run_job(self, check_cancelled: Callable[[], object], min_rank: float = 0.0) -> Iterator[None]:
        """Run the `with` block as one job of the calling thread. A nested block joins the outer job."""
        if self._current_job:
            yield
            return
        job = self._thread.job = Job(check_cancelled, min_rank, time.monotonic(), time.thread_time())
        try:
            self.yield_control()
            yield
        finally:
            self._thread.job = None
            self._stop_time_slice(job)

    def yield_control(self) -> None:
        """Let other jobs run, and return when this thread's job is scheduled again.

        Long computations call this every few hundredths of a second. Outside a job it does nothing.
        """
        if not (job := self._current_job):
            return
        job.check_cancelled()
        is_short = job.scheduled.is_set() and job.rank < ROUND_ROBIN_SECONDS
        if is_short and job.measure_service() < job.service_seconds + MIN_TIME_SLICE_SECONDS:
            return
        self._stop_time_slice(job, requeue=True)
        # The interval grows with the queue, so that polling does not slow an overloaded server further.
        while not job.scheduled.wait(
            min(MIN_POLL_INTERVAL_SECONDS * max(len(self._waiting), 1), MAX_POLL_INTERVAL_SECONDS)
        ):
            job.check_cancelled()
            with self._lock:
                self._schedule_next()

    @contextmanager
    def acquire_lock(self, lock: threading.Lock) -> Iterator[None]:
        """Hold `lock` for the `with` block, and let other jobs run while waiting for it.

        The holder inherits the rank of a waiting job, which then rises with the holder's further service.
        """
        job = self._current_job
        while not lock.acquire(blocking=job is None) and job:
            self._lower_holder_rank(job, lock)
            self._stop_time_slice(job)
            while not lock.acquire(timeout=MAX_POLL_INTERVAL_SECONDS):
                job.check_cancelled()
            # If a job kept the lock while it queued, the waiters would pass through the queue one by one.
            lock.release()
            self.yield_control()
        waived_seconds = job.waived_seconds if job else {}
        try:
            with self._lock:
                waived_seconds[lock] = 0
            yield
        finally:
            with self._lock:
                del waived_seconds[lock]
            lock.release()

    def _lower_holder_rank(self, job: Job, lock: threading.Lock) -> None:
        """Lower the rank of the job that holds `lock` to that of `job`, which is about to wait for it."""
        with self._lock:
            for holder in (*self._waiting, *self._running):
                if lock in holder.waived_seconds:
                    excess_seconds = holder.service_seconds - job.rank
                    holder.waived_seconds[lock] = max(holder.waived_seconds[lock], excess_seconds)

    @property
    def _current_job(self) -> Job | None:
        """The job of the calling thread, or None outside `run_job`."""
        return getattr(self._thread, "job", None)

    def _stop_time_slice(self, job: Job, requeue: bool = False) -> None:
        """End the time slice of `job`, which belongs to the calling thread, and schedule the next job.

        If `requeue` is true, `job` waits for another.
        """
        with self._lock:
            job.scheduled.clear()
            slice_seconds = job.measure_service() - job.service_seconds
            job.service_seconds += slice_seconds
            self._reserved_seconds = min(
                self._reserved_seconds + (RESERVED_FRACTION - job.has_reserved_slice) * slice_seconds,
                MAX_TIME_SLICE_SECONDS,
            )
            job.has_reserved_slice = False
            if self._running[-1:] == [job]:
                self._slice_start_time = -float("inf")
            self._running = [other for other in self._running if other is not job]
            self._waiting = [other for other in self._waiting if other is not job]
            if requeue:
                self._waiting.append(job)
            self._schedule_next()

    def _schedule_next(self) -> None:
        """Start a waiting job, unless a job is within its time slice.

        It is an overdue job if reserved time is owed, and else the job of lowest rank.
        Running jobs share the processor, so the slice is longer if there are several. The caller holds `_lock`.
        """
        now = time.monotonic()
        if self._waiting and now - self._slice_start_time >= MAX_TIME_SLICE_SECONDS * len(self._running):
            overdue_jobs = [
                job for job in self._waiting if self._reserved_seconds > 0 and job.is_overdue(now)
            ]
            if overdue_jobs:
                job = min(overdue_jobs, key=lambda job: job.virtual_time)
            else:
                job = min(self._waiting, key=lambda job: job.rank)
            job.has_reserved_slice = bool(overdue_jobs)
            self._waiting.remove(job)
            self._running.append(job)
            self._slice_start_time = now
            job.scheduled.set()


SCHEDULER = JobScheduler()
