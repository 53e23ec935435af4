"""The randomized-response engine: arrays in, frozen results out."""
