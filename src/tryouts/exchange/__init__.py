"""Results that travel: bundles, other stores, and the files of other tools."""
