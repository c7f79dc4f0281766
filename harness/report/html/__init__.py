"""What the dashboard and the HTML report share. Nothing here knows of HTTP or SQL."""
