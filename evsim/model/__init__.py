"""What a modeller writes: families, interactions, rows and the model that binds them."""
