"""All that one run of the pull queue knows. Compiled code sees each class here as a NumPy record."""

from collections.abc import MutableSequence, Sequence
from typing import NamedTuple, Protocol, SupportsIndex

from ..basics.running import record_type

# How a run stands.
RUNNING, FINISHED, STALLED, INTERRUPTED, FALLING_BEHIND, OUT_OF_TIME = range(6)
# What a Mac is doing. In the last four it works for a job, and in the last three it holds a task.
AWAY, IDLE, DOWNLOADING, FETCHING, COMPUTING, RETURNING = range(6)
# How a transfer stands.
STOPPED, SHARING, CAPPED = range(3)
NOBODY = -1
BACKLOG_POINTS = 512


class World:
    """What all jobs share. Nothing here changes during a run."""

    shared_bytes_per_second: float
    has_one_link: bool
    shared_channels: int  # the first so many channels cross the shared link
    caches: int  # each has a channel for every model
    models: int
    interruption_seconds: float  # the mean time between a Mac's interruptions
    patience_seconds: float  # with no progress for so long, there will be none
    watch_seconds: float  # rounds that start before this must be done, even if all else is
    horizon_seconds: float  # the run is given up at this time
    lost_slots: int  # in each job's ring of lost tasks


class Job:
    """What is to be done, in order of precedence. Nothing here changes during a run."""

    records: float
    task_records: float
    input_bytes: float  # for each record
    output_bytes: float
    model: int
    download_bytes: float
    timeout_seconds: float  # from the loss of a task until it is queued again
    every_seconds: float  # between rounds; infinite for a job that is done once
    arrival_seconds: float  # between new tasks; infinite if none arrive
    most_arriving_records: float  # with no catching up by then, the Macs have fallen behind
    can_catch_up: bool
    # Its ring of rounds is these rows.
    first_round: int
    round_slots: int


class Clock:
    """The run's own progress, and the line of Macs that have no work that they can do."""

    now: float
    outcome: int
    next_work_seconds: float  # no round starts, and no task arrives or is queued again, before this
    awaited_rounds: int  # the run is over when these are done
    open_jobs: int  # of those that are done once
    first_in_line: int
    last_in_line: int
    needs_lost_slots: bool
    progress_seconds: float  # when a task or a part of a download was last done
    tasks_done: int
    interruptions: int
    sample_seconds: float  # between points of the backlog
    samples: int


class Channel:
    """A site's link, or its cache's network. Macs at no such site share one whose link has no limit."""

    bytes_per_second: float
    own_level: float  # the rate of each sharing transfer, if only this link counted
    level: float  # and as it is
    served_bytes: float  # what a sharing transfer would have had, since there last was none
    sharing: int
    capped: int
    capped_per_second: float
    # Limits on the own links of its transfers, which say when the level may have passed one.
    slowest_sharing: float
    fastest_capped: float
    first_node: int  # of its tree in `ends`
    # Its Macs with links of their own are these rows of `on_own_links`.
    first_own: int
    end_own: int
    # Of a cache: the transfer that fills it, and its network's rate once that is done.
    fill: int
    fetched_bytes: float  # by that transfer; until the run ends, all that it set out to fetch
    full_per_second: float


class Transfer:
    own_per_second: float  # infinite for a Mac with no link of its own
    status: int
    channel: int
    leaf: int  # in its channel's tree
    ends_at: float  # in its channel's `served_bytes`, or if it is capped, on the clock


class Queue:
    """One job's work that is left."""

    waiting_records: float  # that no Mac has taken yet
    unfinished_records: float
    arrived_records: float
    done_records: float
    is_caught_up: bool  # with its arrivals. Later ones are no part of the job
    next_round_seconds: float
    next_arrival_seconds: float
    next_week_seconds: float
    last_week_records: float  # unfinished a week ago
    # Positions in its ring of rounds: where tasks are taken from, and where new records go.
    oldest_round: int
    newest_round: int
    slowest_round_seconds: float
    oldest_lost: int  # a position in its ring of lost tasks
    lost_waiting: int
    lost_due: int  # those of them that are queued again
    lost_tasks: int  # in all
    lost_records: float
    # The Macs' time on it so far is `busy_macs * now - busy_since_seconds`.
    busy_macs: int
    busy_since_seconds: float


class Round:
    """One occurrence of a job."""

    started_seconds: float
    waiting_records: float
    unfinished_records: float
    awaited: int  # a slot holds several rounds only if the first of them is already late


class Pace:
    """One Mac on one job."""

    records_per_second: float  # 0 if it cannot take the job
    drift_seconds: float  # for each record; see `events.task_seconds`


class Mac:
    channel: int
    cache_channel: int  # for the first model; NOBODY at a site with no cache
    attendance: float
    ready_seconds: float  # it takes no task before this
    phase: int
    since_seconds: float  # when the phase began
    job: int
    round: int
    task_records: float
    task_started_seconds: float
    computed_seconds: float  # when the task's computing ends
    lag_seconds: float  # how far it is behind its own steady pace
    leaves_seconds: float
    interrupted_seconds: float
    random: int  # the state of its own random stream
    drift: int  # and of a second, so that the size of tasks does not move its interruptions
    absences: int  # the seed of which windows it misses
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
    round: int


class Sample:
    """One job at one time."""

    unfinished_records: float
    busy_seconds: float  # the Macs' time on it so far


class Node:
    """Of a tournament tree: the least value below it, and the Mac or transfer that has it."""

    value: float
    owner: int


class Tree(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, node: SupportsIndex) -> Node: ...


class State(NamedTuple):
    """The first two hold one record each."""

    world: Sequence[World]
    clock: Sequence[Clock]
    jobs: Sequence[Job]
    queues: Sequence[Queue]
    rounds: Sequence[Round]
    macs: Sequence[Mac]
    paces: Sequence[Pace]  # Mac by job
    downloads_bytes: MutableSequence[float]  # Mac by model: what is still to come
    windows: Sequence[Window]
    timers: Tree  # each Mac's next event other than the end of a transfer
    channels: Sequence[Channel]
    transfers: Sequence[Transfer]  # one for each Mac, then one for each cache
    ends: Tree  # for each channel, a tree of where its sharing transfers end
    capped_ends: Tree
    on_own_links: Sequence[int]
    lost: Sequence[LostTask]  # job by slot
    samples: Sequence[Sample]  # time by job


WORLD, CLOCK, JOB, QUEUE, ROUND, MAC, PACE = map(record_type, (World, Clock, Job, Queue, Round, Mac, Pace))
WINDOW, NODE, CHANNEL, TRANSFER, LOST_TASK, SAMPLE = map(
    record_type, (Window, Node, Channel, Transfer, LostTask, Sample)
)
