"""Export and import results: bundles, other stores, and the files of other tools."""
