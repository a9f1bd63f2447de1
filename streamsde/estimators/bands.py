from streamsde.estimators.core.bands import gaussian_band, set_band

__all__ = ["gaussian_band", "set_band"]
