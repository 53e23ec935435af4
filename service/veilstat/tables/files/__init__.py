"""The formats that people upload. Each reader gives a `RawTable`."""
