"""All that one run of the pull queue knows. Compiled code sees each class here as a NumPy record."""

from collections.abc import MutableSequence, Sequence
from typing import NamedTuple, Protocol, SupportsIndex

from ..basics.running import record_type

# How a run stands.
RUNNING, FINISHED, STALLED, INTERRUPTED, FALLING_BEHIND, OUT_OF_TIME = range(6)
# What a Mac is doing. In the last three it holds a task.
AWAY, IDLE, DOWNLOADING, FETCHING, COMPUTING, RETURNING = range(6)
NOBODY = -1
BACKLOG_POINTS = 512


class Job:
    """What is to be done. Nothing here changes during a run."""

    records: float
    task_records: float
    input_bytes: float  # for each record
    output_bytes: float
    timeout_seconds: float  # from the loss of a task until it is queued again
    arrival_seconds: float  # between new tasks; infinite if none arrive
    interruption_seconds: float  # the mean time between a Mac's interruptions
    patience_seconds: float  # with no progress for so long, there will be none
    most_arriving_records: float  # with no catching up by then, the Macs have fallen behind
    can_catch_up: bool
    drift_seconds: float  # for each record; see `events.task_seconds`
    horizon_seconds: float  # the run is given up at this time


class Clock:
    """The run's own progress."""

    now: float
    outcome: int
    progress_seconds: float  # when a task or a part of a download was last done
    interruptions: int
    sample_seconds: float  # between points of the backlog
    samples: int


class Link:
    """Transfers share the link equally."""

    bytes_per_second: float
    transfers: int
    # What a transfer running since the link was last idle would have had. Ends are timed on this
    # count and not on the clock, so that a change in sharing never reorders them.
    served_bytes: float


class Queue:
    """The work that is left, and the line of Macs that wait for some."""

    waiting_records: float  # that no Mac has taken yet
    unfinished_records: float
    arrived_records: float
    tasks_done: int
    next_arrival_seconds: float
    next_week_seconds: float
    last_week_records: float  # unfinished a week ago
    first_in_line: int
    last_in_line: int
    oldest_lost: int  # a position in the ring of lost tasks
    lost_waiting: int
    lost_tasks: int  # in all
    lost_records: float


class Mac:
    records_per_second: float
    download_bytes: float  # still to come
    phase: int
    since_seconds: float  # when the phase began
    task_records: float
    task_started_seconds: float
    computed_seconds: float  # when the task's computing ends
    lag_seconds: float  # how far it is behind its own steady pace
    leaves_seconds: float
    interrupted_seconds: float
    random: int  # the state of its own random stream
    drift: int  # and of a second, so that the size of tasks does not move its interruptions
    # Its schedule is these rows of the windows, week after week.
    first_window: int
    window_count: int
    next_window: int
    week: int
    # Its neighbours in the line for work.
    ahead: int
    behind: int
    # Totals.
    done_records: float
    compute_seconds: float
    link_seconds: float  # downloading too
    download_seconds: float
    idle_seconds: float
    away_seconds: float
    lost_seconds: float


class Window:
    opens_seconds: float
    closes_seconds: float


class LostTask:
    requeued_seconds: float
    records: float


class Node:
    """Of a tournament tree: the least value below it, and the Mac that has it."""

    value: float
    mac: int


class Tree(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, node: SupportsIndex) -> Node: ...


class State(NamedTuple):
    """The first four hold one record each."""

    job: Sequence[Job]
    clock: Sequence[Clock]
    link: Sequence[Link]
    queue: Sequence[Queue]
    macs: Sequence[Mac]
    windows: Sequence[Window]
    timers: Tree  # each Mac's next event other than the end of a transfer
    ends: Tree  # where each Mac's transfer ends, in `served_bytes`
    lost: Sequence[LostTask]
    backlog: MutableSequence[float]


JOB, CLOCK, LINK, QUEUE, MAC, WINDOW, NODE, LOST_TASK = map(
    record_type, (Job, Clock, Link, Queue, Mac, Window, Node, LostTask)
)
