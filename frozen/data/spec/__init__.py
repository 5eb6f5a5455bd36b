"""What a dataset spec says: its files, its columns and where its windows begin."""
