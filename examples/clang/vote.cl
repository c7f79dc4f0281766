// Whether every active lane of the wave holds a value below the limit.
kernel void all_below(global const int *values, global int *answers) {
    unsigned lane = __builtin_amdgcn_workitem_id_x();
    answers[lane] = __builtin_amdgcn_ballot_w64(values[lane] >= 100) == 0;
}
