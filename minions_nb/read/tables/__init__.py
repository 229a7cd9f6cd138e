"""Any table, from any format. `table` reads it, `cells` gives its numbers, and `times` its times."""
