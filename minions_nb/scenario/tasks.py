"""The size of a task, where the user gives none."""

MOST_RECORDS = 500
LONGEST_TASK_SECONDS = 300  # so that little is lost when a Mac leaves
TASKS_PER_MAC = 50  # so that the last tasks leave Macs idle for little of the job


def default_records_per_task(records: int, macs: int, slowest_per_second: float) -> int:
    """500 records, or fewer for slow records or a short job: Macs that do 12 an hour take one at a time."""
    suits = min(MOST_RECORDS, slowest_per_second * LONGEST_TASK_SECONDS, records // (TASKS_PER_MAC * macs))
    return max(1, int(suits))
