"""A tree's diagram and its charts as plain shapes, which matplotlib or a page's SVG can show."""
