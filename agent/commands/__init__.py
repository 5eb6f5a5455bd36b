"""One file for each command. Each imports its heavy parts when it is called, so that `--help` is quick."""
