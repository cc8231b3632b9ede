"""`dovetail serve`."""
