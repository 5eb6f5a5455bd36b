"""Everything that a score depends on. Pinned by SHA-256: after a deliberate edit, `assay pin`."""
