"""The kinds of tool and agent. Each starts what the gate permitted, and finds it again after a restart."""
