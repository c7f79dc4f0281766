"""Converting between pins and rocKE's golden file."""
