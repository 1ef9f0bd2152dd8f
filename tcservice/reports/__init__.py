"""Self-contained HTML reports and their plots, made from plain values."""
