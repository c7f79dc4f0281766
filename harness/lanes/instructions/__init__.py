"""What LLVM's own instructions and intrinsics do, as tables of rules. A target adds its own."""
