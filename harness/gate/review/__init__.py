"""Review as the gate sees it: what needs approval, and how a run reaches the service."""
