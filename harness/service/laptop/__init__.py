"""The service for one person: it shows a checkout's last failed check, and accepting writes the pins."""
