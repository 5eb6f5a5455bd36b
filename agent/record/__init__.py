"""What a run stores: its ledger, its transcript, and the migrations of their earlier formats."""
