"""The steps of `read_load`, in order: `sources`, then `series` and their `meanings`, then `samples`."""
