"""Find, install, launch, identify and call model servers."""
