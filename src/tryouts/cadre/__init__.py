"""Daily use of the winners: one endpoint that routes prompts between two models and manages their context."""
