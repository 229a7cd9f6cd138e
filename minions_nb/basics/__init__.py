"""What every other part builds on: errors, units, fields, schedules and the wording of numbers."""
