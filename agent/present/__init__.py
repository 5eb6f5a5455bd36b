"""The terminal's output and the report. Both read the record and nothing else."""
