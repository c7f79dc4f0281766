"""Constants that kernels import. Triton's disk cache does not notice when one changes."""

import triton.language as tl

EPSILON = tl.constexpr(1e-5)
