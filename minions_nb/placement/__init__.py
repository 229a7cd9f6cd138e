"""Where Ray would put a group of workers."""
