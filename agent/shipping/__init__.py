"""Using a finished model: on new rows, outside Assay, and on the weeks that follow."""
