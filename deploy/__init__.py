"""What builds, ships and proves the deployment. None of it is part of the wheel."""
