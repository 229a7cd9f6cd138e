"""The steps of `read_model`: `modules` adds up a model's `weights`, and `attention` sizes its KV cache."""
