"""The static site, its images and its documents. Only what has changed in the store is computed again."""

SITES = "reports.json"  # in a store: the folders that its site was written to
