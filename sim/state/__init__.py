"""From usage samples to the tensor of nodes, resources and hours."""
