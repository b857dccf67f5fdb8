"""Many live streams over WebSocket, with a page."""
