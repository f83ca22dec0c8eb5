// The seven-point Laplacian of a cube, in blocks of 8 x 8 x 4; zero on the faces.
KERNEL void stencil3d(int n, GLOBAL const float *RESTRICT in, GLOBAL float *RESTRICT out) {
    int x = GLOBAL_X, y = GLOBAL_Y, z = GLOBAL_Z;
    if (x >= n || y >= n || z >= n)
        return;

    int i = (z * n + y) * n + x;
    float value = 0.0f;
    if (x > 0 && x < n - 1 && y > 0 && y < n - 1 && z > 0 && z < n - 1)
        value = in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n] - 6.0f * in[i];
    out[i] = value;
}
