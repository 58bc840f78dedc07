"""A model as one HTML page that needs no network."""

from oxcart.render.page.report import notebook_html, to_html

__all__ = ["notebook_html", "to_html"]
