"""What a run stores: its ledger, the schemas of the stored formats, and their migrations."""
