"""An imputation's row-level output: the stored draws, and the files that are made from them."""
