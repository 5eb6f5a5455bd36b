"""The version of this copy of Assay. A workspace has its own, which `assay upgrade` raises."""

VERSION = "0.3.0"
