"""Time Candidates afresh on the Cases of `runtime-sweep`, and read what was timed."""
