// One kernel is compiled at a time: -Dsaxpy_ selects saxpy.
#define BLOCK(x, y) __attribute__((reqd_work_group_size(x, y, 1)))

#ifdef saxpy_
kernel void saxpy(global const float *x, global float *y, float a, int count) {
    int at = get_global_id(0);
    if (at < count) y[at] += a * x[at];
}
#endif

#ifdef product_
BLOCK(16, 16) kernel void product(global const float *a, global const float *b, global float *c, int n) {
    local float left[16][16], right[16][16];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float total = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) total += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = total;
}
#endif

#ifdef reduce_
kernel void reduce(global const float *x, global float *sums, local float *partial, uint count) {
    uint lane = get_local_id(0);
    float total = 0;
    for (size_t at = get_global_id(0); at < count; at += get_global_size(0)) total += x[at];
    partial[lane] = total;
    for (uint step = get_local_size(0) / 2; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < step) partial[lane] += partial[lane + step];
    }
    if (!lane) sums[get_group_id(0)] = partial[0];
}
#endif

#ifdef scan_
BLOCK(128, 1) kernel void scan(global const int *x, global int *out) {
    local int rows[2][128];
    int lane = get_local_id(0), side = 0;
    rows[0][lane] = x[get_global_id(0)];
    for (int step = 1; step < 128; step <<= 1, side ^= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        rows[!side][lane] = rows[side][lane] + (lane >= step ? rows[side][lane - step] : 0);
    }
    out[get_global_id(0)] = rows[side][lane];
}
#endif

#ifdef bitonic_
void order(local float *a, local float *b, bool rising) {
    float first = *a, second = *b;
    if ((first > second) == rising) *a = second, *b = first;
}

BLOCK(128, 1) kernel void bitonic(global float *x) {
    local float keys[128];
    uint lane = get_local_id(0);
    keys[lane] = x[get_global_id(0)];
    for (uint run = 2; run <= 128; run *= 2)
        for (uint gap = run / 2; gap; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if ((lane ^ gap) > lane) order(keys + lane, keys + (lane ^ gap), !(lane & run));
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = keys[lane];
}
#endif

#ifdef histogram_
kernel void histogram(global const uchar *pixels, global uint *counts, int count) {
    local uint bins[32];
    int lane = get_local_id(0);
    if (lane < 32) bins[lane] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int at = get_global_id(0); at < count; at += get_global_size(0)) atomic_inc(bins + pixels[at] / 8);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < 32) atomic_add(counts + lane, bins[lane]);
}
#endif

#ifdef blur_
constant float weights[3][3] = {{1, 2, 1}, {2, 5, 2}, {1, 3, 1}};

kernel void blur(global const float *image, global float *out, int width, int height) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    if (at.x >= width || at.y >= height) return;
    float total = 0;
    for (int down = -1; down <= 1; down++)
        for (int across = -1; across <= 1; across++) {
            int row = clamp(at.y + down, 0, height - 1), column = clamp(at.x + across, 0, width - 1);
            total += weights[down + 1][across + 1] * image[row * width + column];
        }
    out[at.y * width + at.x] = total / 18;
}
#endif

#ifdef transpose_
BLOCK(16, 16) kernel void transpose(global const short *x, global short *out, int width, int height) {
    local short tile[16][17];
    int a = get_local_id(0), b = get_local_id(1), left = get_group_id(0) * 16, top = get_group_id(1) * 16;
    if (left + a < width && top + b < height) tile[b][a] = x[(top + b) * width + left + a];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (left + b < width && top + a < height) out[(left + b) * height + top + a] = tile[a][b];
}
#endif

#ifdef gravity_
kernel void gravity(global const float4 *bodies, global float4 *forces, int count, float softening) {
    int me = get_global_id(0);
    if (me >= count) return;
    float3 total = 0;
    for (int other = 0; other < count; other++) {
        float3 way = bodies[other].xyz - bodies[me].xyz;
        float inverse = rsqrt(dot(way, way) + softening * softening);
        total += way * (bodies[other].w * inverse * inverse * inverse);
    }
    forces[me] = (float4)(total, 0);
}
#endif

#ifdef sparse_
kernel void sparse(global const int *starts, global const int *columns, global const double *values,
                   global const double *x, global double *out, int rows) {
    int row = get_global_id(0);
    if (row >= rows) return;
    double total = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) total += values[at] * x[columns[at]];
    out[row] = total;
}
#endif

#ifdef search_
kernel void search(global const int *sorted, global const int *keys, global int *places, int count) {
    int low = 0, high = count, key = keys[get_global_id(0)];
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (sorted[middle] < key) low = middle + 1; else high = middle;
    }
    places[get_global_id(0)] = low;
}
#endif

#ifdef checksum_
kernel void checksum(global const uchar *bytes, global uint *out) {
    uint crc = ~0u;
    for (int at = 0; at < 6; at++) {
        crc ^= bytes[get_global_id(0) * 6 + at];
        for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ 0xEDB88320u : crc >> 1;
    }
    out[get_global_id(0)] = ~crc;
}
#endif

#ifdef median_
kernel void median(global const float *x, global float *out) {
    float window[5];
    for (int filled = 0; filled < 5; filled++) {
        float next = x[get_global_id(0) + filled];
        int at = filled;
        for (; at && window[at - 1] > next; at--) window[at] = window[at - 1];
        window[at] = next;
    }
    out[get_global_id(0)] = window[2];
}
#endif

#ifdef calculate_
typedef struct { int code; float left, right; } Sum;

float result(Sum sum) {
    switch (sum.code & 3) {
    case 0: return sum.left + sum.right;
    case 1: return sum.left * sum.right;
    case 2: return fmax(sum.left, sum.right);
    default: return exp(-fabs(sum.left));
    }
}

kernel void calculate(global const Sum *sums, global float *out) {
    out[get_global_id(0)] = result(sums[get_global_id(0)]);
}
#endif

#ifdef grey_
kernel void grey(global const uchar4 *pixels, global uchar *out, int count) {
    int at = get_global_id(0);
    if (at >= count) return;
    int4 weighted = convert_int4(pixels[at]) * (int4)(77, 150, 29, 0);
    out[at] = convert_uchar_sat((weighted.x + weighted.y + weighted.z) / 200);
}
#endif
