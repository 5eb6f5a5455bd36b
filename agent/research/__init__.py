"""The search: the loop, its policy, the lab that calls DVC, and the researchers."""
