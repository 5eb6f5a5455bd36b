"""What a researcher may learn of the data: aggregates of the earliest fold's history, and nothing later."""
