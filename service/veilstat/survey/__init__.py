"""Complex samples: how rows were drawn, the one design variance, and design effects."""
