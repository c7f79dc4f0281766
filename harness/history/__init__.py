"""What git knows: who, when, and what other revisions emit."""
