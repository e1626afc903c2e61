"""Read a configuration of promptfoo: its tests are a task, and its providers and prompts are candidates."""
