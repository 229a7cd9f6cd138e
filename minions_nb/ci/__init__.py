"""Notebooks in the users' CI: `refresh` stores their outputs, and `pytest --nbval` checks them."""
