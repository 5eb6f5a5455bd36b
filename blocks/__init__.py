"""The candidate: six blocks that a researcher or a person may edit."""
