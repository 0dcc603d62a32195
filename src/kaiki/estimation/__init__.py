"""From a specification and its rows to the estimates and their covariance."""
