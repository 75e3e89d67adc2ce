"""scikit-learn faces. They validate, call and store, and no more."""
