"""Text, units and files are parsed here, once. Past this package there are only numbers."""
