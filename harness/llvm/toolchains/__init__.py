"""Finding real LLVMs, and running them in processes of their own."""
