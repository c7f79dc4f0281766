"""The review service. It never runs an emitter."""
