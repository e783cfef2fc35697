"""The parts of scripts/powercut."""
