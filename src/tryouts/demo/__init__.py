"""The small model that the demo and the tests run."""
