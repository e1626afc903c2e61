"""One file for each way to name a Candidate. Each `Source` subclass here is recognised by itself."""
