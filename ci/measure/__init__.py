"""The parts of ci/soak and ci/bench."""
