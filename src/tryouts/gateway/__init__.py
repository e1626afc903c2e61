"""The endpoint that agents talk to: it applies the settings, and meters every call."""
