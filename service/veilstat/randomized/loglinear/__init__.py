"""The latent-class model evaluated by table: log-linear models of up to 16 questions."""
