"""History, state, dilation, traces, the replay and the Gymnasium environments."""
