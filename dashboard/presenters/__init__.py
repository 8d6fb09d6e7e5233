"""One presenter per task family: its sliders, panels, sentences and report sections."""
