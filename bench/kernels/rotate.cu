// Turns an image about its centre, interpolating by hand: four gathers for each pixel.
KERNEL void rotate_image(int n, float cosine, float sine, GLOBAL const float *RESTRICT in, GLOBAL float *RESTRICT out) {
    int x = GLOBAL_X, y = GLOBAL_Y;
    if (x >= n || y >= n)
        return;

    float u = (x - n / 2) * cosine - (y - n / 2) * sine + n / 2;
    float v = (x - n / 2) * sine + (y - n / 2) * cosine + n / 2;
    float value = 0.0f;
    if (u >= 0 && v >= 0 && u < n - 1 && v < n - 1) {
        int column = u, row = v;
        float a = u - column, b = v - row;
        GLOBAL const float *p = in + row * n + column;
        value = (1 - b) * ((1 - a) * p[0] + a * p[1]) + b * ((1 - a) * p[n] + a * p[n + 1]);
    }
    out[y * n + x] = value;
}
