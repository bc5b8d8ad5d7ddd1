"""The configuration, the presets, and the Keras model that joins the layers."""
