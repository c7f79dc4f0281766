"""Moving between pins and the golden file of rocKE."""
