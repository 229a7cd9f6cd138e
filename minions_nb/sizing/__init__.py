"""Bounds: what fits, what must move, and a time that no run can beat.

- The transfer bound is in `formulas`. `census` counts the Macs for it, and `links` adds the sites' links.
- The earliest finish needs a throughput. `earliest` works it out from `pools` and their `downloads`.
- `budget` gives both as a table, `exact` gives the first in exact integers, and `headroom` goes Mac by Mac.
- `verdicts` puts a bound in words, `solve` inverts it, and `levers` lists what a planner can change.
"""
