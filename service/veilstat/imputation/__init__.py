"""The imputation engine: arrays in, frozen results out."""
