"""The parts of scripts/interop."""
