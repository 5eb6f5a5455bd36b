"""`python -m agent` is the `assay` command, for a workspace where Assay itself is not installed."""

from agent.cli import main

main()
