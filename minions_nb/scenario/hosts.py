"""The one table of Macs, and the one rule for which of them can take a model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..basics.arrays import Array, Flags, Floats, Integers, Numbers, first_places, numbered, per_host
from ..basics.calendars import Calendar, calendar_of
from ..basics.errors import InputError, listed
from ..basics.schedules import windows
from .demand import Demand

MOST_LISTED = 10_000_000  # in results with a row for each Mac
SHORTAGES = ("memory", "GPU limit", "disk")  # the reasons that come with the bytes that a Mac lacks
REASONS = (*SHORTAGES, "not Apple silicon", "memory not reported", "unknown chip", "unknown disk")


@dataclass(frozen=True, eq=False)
class Hosts:
    """A row for each Mac, or for each group of like Macs. One size, a list and an inventory all become this.

    What is not known is NaN or None. Where a sweep or a table varies the memory, the rate or the
    attendance, that column has the scenarios' axes before its own.
    """

    count: Array  # the Macs in the row
    place: Integers  # of the row's first Mac, in the order that the user listed them
    name: Array
    chip: Array
    site: Array
    schedule: Array
    left_out: Integers  # the place in REASONS of why it can take no job at all, or -1
    available_memory_bytes: Array
    memory_bytes: Floats  # installed
    gpu_limit_bytes: Floats
    macos_26_memory_bytes: Floats  # what would be available on macOS 26, where the version is not known
    reserve_bytes: Floats
    disk_free_bytes: Floats  # infinite where no disks are stated, and NaN where only this one is not
    records_per_second: Floats  # as the user measured it, before any throughput_scale
    has_model: Flags
    attendance: Floats  # the share of its windows that it comes to
    link_bytes_per_second: Floats  # its own link; like its site's, infinite where there is no limit
    site_bytes_per_second: Floats
    cache_bytes_per_second: Floats  # the network of its site's model cache
    timezone: Array
    clock_ahead_seconds: Floats  # of the clock that the start is on

    @classmethod
    def of_sizes(cls, available_memory_bytes: Array, count: Array) -> Self:
        """Macs of which only the memory is known."""
        rows = len(count)
        unnamed, unknown, unlimited = np.full(rows, None), np.full(rows, np.nan), np.full(rows, np.inf)
        return cls(
            count=count,
            place=np.arange(rows),
            name=unnamed,
            chip=unnamed,
            site=unnamed,
            schedule=np.full(rows, "always", object),
            left_out=np.full(rows, -1),
            available_memory_bytes=available_memory_bytes,
            memory_bytes=unknown,
            gpu_limit_bytes=unknown,
            macos_26_memory_bytes=unknown,
            reserve_bytes=unknown,
            disk_free_bytes=unlimited,
            records_per_second=unknown,
            has_model=np.zeros(rows, bool),
            attendance=unknown,
            link_bytes_per_second=unlimited,
            site_bytes_per_second=unlimited,
            cache_bytes_per_second=unknown,
            timezone=unnamed,
            clock_ahead_seconds=np.zeros(rows),
        )

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, rows: slice | Array) -> Self:
        """These rows, in this order."""
        columns = {name: getattr(self, name) for name in self.__dataclass_fields__}
        # A column that a sweep varies may hold one value for all rows.
        full = {name: column for name, column in columns.items() if column.shape[-1] == len(self)}
        return replace(self, **{name: column[..., rows] for name, column in full.items()})

    def one_by_one(self) -> Self:
        """The same Macs with a row each."""
        if (macs := self.count.sum()) == len(self):
            return self
        if macs > MOST_LISTED:
            raise InputError(f"workers: {macs:,} is over the {MOST_LISTED:,} that can be listed one by one")
        each = self[np.repeat(np.arange(len(self)), self.count)]
        return replace(each, count=np.ones(macs, np.int64), place=np.arange(macs))

    @property
    def are_eligible(self) -> Flags:
        """Which rows are Macs with Apple silicon and a known memory, whatever the job."""
        return self.left_out < 0

    def are_ever_free(self) -> Flags:
        schedules, first_rows = numbered(self.schedule.tolist())
        return np.array([bool(windows(text)) for text in self.schedule[first_rows]], bool)[schedules]

    @cached_property
    def _has_site_link(self) -> Flags:
        return np.isfinite(self.site_bytes_per_second) | ~np.isnan(self.cache_bytes_per_second)

    @property
    def has_links(self) -> bool:
        """Whether any bytes cross more than the shared link."""
        return bool(self._has_site_link.any() or np.isfinite(self.link_bytes_per_second).any())

    def by_site_link(self) -> tuple[Integers, Integers]:
        """A number for each row's site, and each number's first row. Sites with no link share one."""
        return self._by_site_link

    @cached_property
    def _by_site_link(self) -> tuple[Integers, Integers]:
        numbers = np.zeros(len(self), np.int64)
        if self._has_site_link.any():
            numbers, _ = numbered(np.where(self._has_site_link, self.site, "").tolist())
        return numbers, first_places(numbers)

    def pools(self, start_seconds: float) -> tuple[Calendar, Integers]:
        """Macs that come and go together, behind the same links: their calendar, and each row's pool."""
        local_start_seconds = start_seconds + self._known_clocks_ahead_seconds()
        has_own_link = np.isfinite(self.link_bytes_per_second)
        traits = (local_start_seconds, self.by_site_link()[0], has_own_link)
        # Most fleets differ in their schedules alone, which are quicker to number than tuples are.
        varied = [trait.tolist() for trait in traits if (trait != trait[:1]).any()]
        schedules = self.schedule.tolist()
        pools, first_rows = numbered(list(zip(schedules, *varied, strict=True)) if varied else schedules)
        local = zip(self.schedule[first_rows], local_start_seconds[first_rows].tolist(), strict=True)
        return calendar_of(tuple(local)), pools

    def _known_clocks_ahead_seconds(self) -> Floats:
        """A clock that cannot be placed is refused, unless its Mac is always or never free."""
        is_unknown = np.isnan(self.clock_ahead_seconds)
        if any(windows(text) not in (windows("always"), ()) for text in set(self.schedule[is_unknown])):
            why = "the Macs are in several zones" if self.timezone.all() else "only some Macs have a zone"
            raise InputError(f"timezone: is missing; {why}, so say which the start is in")
        return np.where(is_unknown, 0, self.clock_ahead_seconds)

    def names(self) -> list[str]:
        """Each row's name. Macs with none are numbered."""
        return [
            name or f"Mac {place + 1}" for name, place in zip(self.name, self.place.tolist(), strict=True)
        ]

    def check_rates(self, fields: str) -> None:
        """Refuse Macs whose rate is not known, by name."""
        without = self[np.isnan(self.records_per_second)]
        if len(without):
            whom = dict.fromkeys(
                chip or name for chip, name in zip(without.chip, without.names(), strict=True)
            )
            raise InputError(f"{fields}: no rate for {listed(whom)}; measure each one, and add its rate")


class Requirement(NamedTuple):
    """A Mac meets it if it `has` as much as the job `needs`. If not, it is left out for this `reason`."""

    reason: str
    has: Array
    needs: Numbers

    @property
    def is_met(self) -> Flags:
        return np.asarray(self.has >= per_host(self.needs), bool)


def requirements(hosts: Hosts, demand: Demand) -> tuple[Requirement, ...]:
    """What a Mac must have to take the model. The first that it fails is its reason."""
    free_bytes = np.where(np.isnan(hosts.disk_free_bytes), 0, hosts.disk_free_bytes)
    room_for_download_bytes = np.where(hosts.has_model, np.inf, free_bytes)
    return (
        Requirement("not Apple silicon", hosts.are_eligible, True),
        Requirement("memory", hosts.available_memory_bytes, demand.memory_bytes),
        Requirement("disk", room_for_download_bytes, demand.download_bytes),
    )


def can_take(hosts: Hosts, demand: Demand) -> Flags:
    """Which rows meet every requirement."""
    able = np.ones(len(hosts), bool)
    for requirement in requirements(hosts, demand):
        able = able & requirement.is_met
    return able


def why_not(hosts: Hosts, demand: Demand) -> tuple[Integers, Integers]:
    """For one scenario, each row's place in REASONS (-1 if it can take the model), and the bytes it lacks."""
    reasons, lacks_bytes = np.full(len(hosts), -1), np.zeros(len(hosts), np.int64)
    for requirement in requirements(hosts, demand):
        fails = ~requirement.is_met & (reasons < 0)
        reasons[fails] = REASONS.index(requirement.reason)
        if requirement.has.dtype != bool and fails.any():
            lacks_bytes[fails] = requirement.needs - requirement.has[fails]
    # The GPU limit is the reason only where raising it would be enough.
    only_the_limit = (hosts.available_memory_bytes == hosts.gpu_limit_bytes) & (
        hosts.memory_bytes - hosts.reserve_bytes >= demand.memory_bytes
    )
    reasons[(reasons == REASONS.index("memory")) & only_the_limit] = REASONS.index("GPU limit")
    unknown_disk = (reasons == REASONS.index("disk")) & np.isnan(hosts.disk_free_bytes)
    reasons[unknown_disk], lacks_bytes[unknown_disk] = REASONS.index("unknown disk"), 0
    return np.where(hosts.are_eligible, reasons, hosts.left_out), lacks_bytes
