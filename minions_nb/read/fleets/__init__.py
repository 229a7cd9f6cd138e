"""The steps of `read_fleet`, in order: `matching` of `headings`, then `rows`, `parsers` and `memory`."""
