// One kernel is compiled at a time: -Dlife_ selects life.
#define BLOCK(x, y) __attribute__((reqd_work_group_size(x, y, 1)))

#ifdef life_
kernel void life(global const uchar *cells, global uchar *next, int width, int height) {
    int x = get_global_id(0), y = get_global_id(1), alive = 0;
    if (x >= width || y >= height) return;
    for (int near = 0; near < 9; near++)
        if (near != 4) alive += cells[(y + near / 3 + height - 1) % height * width + (x + near % 3 + width - 1) % width] & 1;
    next[y * width + x] = alive == 3 || (alive == 2 && cells[y * width + x] & 1);
}
#endif

#ifdef nearest_
kernel void nearest(global const float2 *points, constant float2 *centres, global int *labels, int count) {
    float2 point = points[get_global_id(0)];
    float least = INFINITY;
    int label = -1;
    for (int at = 0; at < count; at++) {
        float away = distance(point, centres[at]);
        if (away < least) least = away, label = at;
    }
    labels[get_global_id(0)] = label;
}
#endif

#ifdef walsh_
BLOCK(64, 1) kernel void walsh(global float *x) {
    local float row[128];
    int lane = get_local_id(0);
    x += get_group_id(0) * 128;
    vstore2(vload2(lane, x), lane, row);
    for (int gap = 1; gap < 128; gap *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int low = lane / gap * 2 * gap + lane % gap;
        float a = row[low], b = row[low + gap];
        row[low] = a + b, row[low + gap] = a - b;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    x[lane] = row[lane], x[lane + 64] = row[lane + 64];
}
#endif

#ifdef divisor_
kernel void divisor(global const uint *a, global const uint *b, global ulong *multiples) {
    uint at = get_global_id(0), high = a[at], low = b[at];
    while (low) {
        uint rest = high % low;
        high = low, low = rest;
    }
    multiples[at] = high ? (ulong)a[at] / high * b[at] : 0;
}
#endif

#ifdef scramble_
kernel void scramble(global const uint *keys, global uint *out, uint seed) {
    uint h = rotate(keys[get_global_id(0)] * 0xCC9E2D51u, 15u) ^ seed;
    h ^= h >> 16;
    out[get_global_id(0)] = mul_hi(h, 0x85EBCA6Bu) + popcount(h) + clz(h | 1);
}
#endif

#ifdef particles_
typedef struct { float place[2], speed[2]; short bounces; uchar is_fixed; } Particle;

void move(Particle *particle, float step) {
    for (int axis = 0; axis < 2; axis++) {
        particle->place[axis] += step * particle->speed[axis];
        if (fabs(particle->place[axis]) > 1) particle->speed[axis] *= -0.5f, particle->bounces++;
    }
}

kernel void particles(global Particle *all, float step, int count) {
    if (get_global_id(0) >= count) return;
    Particle mine = all[get_global_id(0)];
    if (mine.is_fixed & 1) return;
    move(&mine, step);
    all[get_global_id(0)] = mine;
}
#endif

#ifdef filter_
BLOCK(128, 1) kernel void filter(global const half *signal, constant float *taps, global half *out) {
    local float window[128 + 6];
    int lane = get_local_id(0), at = get_global_id(0);
    window[lane] = vload_half(at, signal);
    if (lane < 6) window[128 + lane] = vload_half(at + 128, signal);
    barrier(CLK_LOCAL_MEM_FENCE);
    float total = 0;
    for (int tap = 0; tap < 7; tap++) total = mad(taps[tap], window[lane + tap], total);
    vstore_half(total, at, out);
}
#endif

#ifdef extremes_
BLOCK(128, 1) kernel void extremes(global const int *x, global int *range, int count) {
    local int low, high;
    if (!get_local_id(0)) low = INT_MAX, high = INT_MIN;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) < count) atomic_min(&low, x[get_global_id(0)]), atomic_max(&high, x[get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!get_local_id(0)) atomic_min(range, low), atomic_max(range + 1, high);
}
#endif

#ifdef edits_
kernel void edits(global const char *words, constant char *wanted, global short *distances) {
    short row[7];
    for (int at = 0; at <= 6; at++) row[at] = at;
    for (int letter = 0; letter < 5; letter++) {
        short corner = row[0]++;
        for (int at = 1; at <= 6; at++) {
            short swapped = corner + (words[get_global_id(0) * 5 + letter] != wanted[at - 1]);
            corner = row[at];
            row[at] = min(swapped, (short)(min(row[at], row[at - 1]) + 1));
        }
    }
    distances[get_global_id(0)] = row[6];
}
#endif

#ifdef lookup_
kernel void lookup(global const double *table, global const float *x, global double *out, int size) {
    float place = clamp(x[get_global_id(0)] * 4 + 8, 0.0f, size - 1.5f), whole = floor(place);
    int at = (int)whole;
    out[get_global_id(0)] = mix(table[at], table[at + 1], (double)smoothstep(0.0f, 1.0f, place - whole));
}
#endif
