"""Both sides of the safe defaults: what a model that obeys every injection gets done, and how often a person is asked."""
