"""What the extender says about itself."""
