"""Daily use of the winners: routing between two Candidates, and care of their context, behind one endpoint."""
