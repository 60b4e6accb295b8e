// The kernels of kernels.hip, in OpenCL.
#define PARAMS(a, b, out) global const float *a, global const float *b, global float *out, int n

kernel void saxpy(PARAMS(x, unused, y)) {
    int i = get_global_id(0);
    if (i < n) y[i] = 0.5f * x[i] + y[i];
}

kernel void stencil(PARAMS(in, unused, out)) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x > 0 && x < n - 1 && y > 0 && y < n - 1) {
        int i = y * n + x;
        out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    }
}

kernel void grid_stride(PARAMS(x, unused, y)) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
        y[i] = 0.5f * x[i] + y[i];
    }
}

kernel void reduce(PARAMS(in, unused, sums)) {
    local float partial[BLOCK];
    int t = get_local_id(0), i = get_global_id(0);
    partial[t] = i < n ? in[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        if (t < step) partial[t] += partial[t + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (t == 0) sums[get_group_id(0)] = partial[0];
}

kernel void multiply(PARAMS(a, b, c)) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = get_local_id(0), y = get_local_id(1);
    int column = get_group_id(0) * TILE + x, row = get_group_id(1) * TILE + y;
    float sum = 0;
    for (int start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

kernel void row_sums(PARAMS(table, unused, sums)) {
    global const int* fields = (global const int*)table + get_global_id(0) * ROW;
    int sum = 0;
    for (int i = 0; i < ROW; i++) sum += fields[i] >> 20;
    sums[get_global_id(0)] = sum;
}

// The twins of warps.hip. OpenCL 1.2 has no warp functions.

#define SUM(a, b) ((a) + (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define REDUCE(value, combine)                                                                     \
    partial[t] = value;                                                                            \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                  \
    for (int step = BLOCK / 2; step > 0; step /= 2) {                                              \
        if (t < step) partial[t] = combine(partial[t], partial[t + step]);                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    }                                                                                              \
    value = partial[0];                                                                            \
    barrier(CLK_LOCAL_MEM_FENCE)
#define SCAN(value)                                                                                \
    for (int gap = 1; gap < BLOCK; gap *= 2) {                                                     \
        partial[t] = value;                                                                        \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (t >= gap) value += partial[t - gap];                                                   \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    }

kernel void softmax(PARAMS(in, unused, out)) {
    local float partial[BLOCK];
    int t = get_local_id(0);
    in += get_group_id(0) * ROW, out += get_group_id(0) * ROW;
    float highest = -INFINITY, sum = 0;
    for (int i = t; i < ROW; i += BLOCK) highest = MAX(highest, in[i]);
    REDUCE(highest, MAX);
    for (int i = t; i < ROW; i += BLOCK) sum += out[i] = exp(in[i] - highest);
    REDUCE(sum, SUM);
    for (int i = t; i < ROW; i += BLOCK) out[i] /= sum;
}

kernel void layer_norm(PARAMS(in, unused, out)) {
    local float partial[BLOCK];
    int t = get_local_id(0);
    in += get_group_id(0) * ROW, out += get_group_id(0) * ROW;
    float sum = 0, squares = 0;
    for (int i = t; i < ROW; i += BLOCK) sum += in[i], squares += in[i] * in[i];
    REDUCE(sum, SUM);
    REDUCE(squares, SUM);
    float mean = sum / ROW, scale = rsqrt(squares / ROW - mean * mean + 1e-5f);
    for (int i = t; i < ROW; i += BLOCK) out[i] = (in[i] - mean) * scale;
}

kernel void scan(PARAMS(in, unused, out)) {
    local float partial[BLOCK];
    int t = get_local_id(0);
    float value = in[get_global_id(0)];
    SCAN(value);
    out[get_global_id(0)] = value;
}

kernel void compact(PARAMS(in, unused, out)) {
    local int partial[BLOCK];
    int t = get_local_id(0);
    float value = in[get_global_id(0)];
    int kept = value >= LEAST_KEPT;
    SCAN(kept);
    if (value >= LEAST_KEPT) out[get_group_id(0) * BLOCK + kept - 1] = value;
}

kernel void quantised(PARAMS(weights, x, out)) {
    local float partial[BLOCK];
    int t = get_local_id(0);
    global const uint* row = (global const uint*)weights + get_group_id(0) * ROW;
    global const char* bytes = (global const char*)x;
    float sum = 0;
    for (int i = t; i < ROW; i += BLOCK) {
        int dot = 0;
        for (int k = 0; k < 8; k++) dot += ((int)(row[i] >> 4 * k & 15) - 8) * bytes[8 * i + k];
        sum += dot;
    }
    REDUCE(sum, SUM);
    if (t == 0) out[get_group_id(0)] = sum;
}
