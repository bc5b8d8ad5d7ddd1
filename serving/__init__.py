"""The HTTP routes and the web page. They hold no logic of their own."""
