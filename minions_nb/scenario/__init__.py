"""The Scenario and its files, and what it resolves to: hosts and demand.

A scenario takes these steps, with a module for each:

1. `fields` declares what a user can give, and parses each value.
2. `derive` fills in what follows from that, and `checks` refuses what is missing or in conflict.
3. `resolved` turns the values into `hosts`, the one table of Macs, and `demand`, what the job asks of them.

`scenario` is the class that runs the steps. `changes` has the rules of `replace`. `tables` takes the same
steps for many rows at once, and `files` and `migrations` save and open scenarios.
"""
