"""Plan what is missing, schedule it on executors, and store the results."""
