"""One module for each kind of analysis: a request and its tables in, a result out."""
