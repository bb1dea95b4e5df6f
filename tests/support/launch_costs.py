"""The rows of what a launch costs, which stand beside a case's own."""

COUNTED = ("gpu_memory", "leaked_memory", "syncs", "launches")


def without_costs(rows):
    return [row for row in rows if row["metric"] not in (*COUNTED, "host_time")]
