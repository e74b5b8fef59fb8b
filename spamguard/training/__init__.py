"""Drawing conclusions from examples: fitting, validation and calibration. The only user of scikit-learn."""
