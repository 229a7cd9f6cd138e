"""The capacity review: one HTML file that needs no network."""

from .document import review

__all__ = ["review"]
