"""The Scenario and its files, and what it resolves to: hosts and demand."""
