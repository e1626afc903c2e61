"""Daily use of the winners: routing between two candidates, and care of their context, behind one endpoint."""
