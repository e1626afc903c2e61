"""Terminal tables and exports."""
