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
