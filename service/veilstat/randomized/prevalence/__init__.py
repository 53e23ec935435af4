"""The latent-class model of one question, in its concave form: overall and in subgroups."""
