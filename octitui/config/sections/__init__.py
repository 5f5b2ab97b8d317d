"""The parts of config.yaml that belong to one feature each."""
