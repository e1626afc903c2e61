"""One file for each way to name a candidate. Each `Source` subclass here is recognised by itself."""
