#include "tuning.h"

// Reverses one tile through LDS.
kernel void reverse(global float *values) {
    local float tile[TILE];
    unsigned lane = __builtin_amdgcn_workitem_id_x();
    tile[lane] = values[lane];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    values[lane] = tile[TILE - 1 - lane];
}
