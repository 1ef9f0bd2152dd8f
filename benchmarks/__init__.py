"""Measurements on the real data sets. `./run bench [NAME...]` prints them as Markdown."""
