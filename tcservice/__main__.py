"""`python -m tcservice` is `tcadmin`."""

from tcservice.cli.main import main

main()
