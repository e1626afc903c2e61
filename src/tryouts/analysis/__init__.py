"""What stored results show: summaries, the ranking, comparisons and timings."""
