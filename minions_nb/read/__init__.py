"""Files and tables: inventories, models, loads and logs. Each reader returns a plain frame or value.

`inventory`, `model` and `traces` have their steps in the folders `fleets`, `models` and `loads`.
Every table, of those and of `logs`, comes through `tables`.
"""
