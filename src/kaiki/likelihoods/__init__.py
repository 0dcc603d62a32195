"""What a model says of its response: likelihoods, and the families and links that make a GLM's."""
