"""The scikit-learn face of lt. Each estimator only translates to and from the layer below."""
