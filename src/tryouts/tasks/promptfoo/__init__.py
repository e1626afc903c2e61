"""Read the test cases of promptfoo."""
