"""The checks that run the code in a reply, and what they share with `repository/`."""
