"""The command `tcadmin`. Anything heavier than Typer is imported inside the command that needs it."""
